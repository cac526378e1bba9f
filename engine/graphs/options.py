"""The options for reading and generating graphs. `dgnn --help` imports this, so it stays light."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine.errors import InputError
from engine.util.options import Options, option, unknown

ROLES = ("src", "dst", "time")
_SNAPSHOT_ROLES, _SIGNAL_ROLES = ("snapshot", "weight"), ("time", "node", "value")
NO_TIME = ("time", "none")
"""In `--columns`, this asks for a static graph."""
KINDS = ("communities", "repeats", "hubs", "drift", "uniform")
FILE_OPTIONS = ("edge_features", "node_features", "signals")
"""The reading options that name a file. In Python, they may also be arrays or tables."""
_MAX_FEATURES = 4096


class ScaledFeatures(dict[str, tuple[float, float]]):
    """As `features`: columns with the mean and divisor that an earlier graph gave them."""


class UnreadLabel(str):
    """As `label`: a column that the table may lack, and that is only to be kept out of the other roles."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """How to read a graph, where its source does not say."""

    columns: str | Mapping[str, str | int] | None = option(
        None,
        "Which column is which, as src=…,dst=…,time=…; by name, or by position from 0. "
        "time=day+hour joins columns. In place of time=…, snapshots take snapshot=… and a static graph "
        "time=none, each with weight=… if there is one.",
    )
    features: str | Iterable[str | int] | None = option(
        None, "Columns to use as edge features, as COLUMN,…; standardised on the training split."
    )
    label: str | int | None = option(None, "A column of classes: events are then classified, not predicted.")
    positive: str | int | None = option(None, "The class to find; by default 1, true, yes or the rare one.")
    rows: int | None = option(None, "Use only this many rows, from the top.", int, limits=(1, 10**12))
    bipartite: bool | None = option(
        None, "Sources and destinations are different nodes, even where their ids are equal.", bool
    )
    edge_features: Any = option(None, "A .npy or .pt file with a row for each row of the graph.")  # noqa: RUF009
    node_features: Any = option(None, "A table with ids, or a .npy or .pt file whose row i is for id i.")  # noqa: RUF009
    signals: Any = option(None, "The nodes' values to forecast: a table, or a .npy or .npz file.")  # noqa: RUF009
    signal_columns: str | Mapping[str, str] | None = option(
        None, "Which column of the signals is which, as time=…,node=…,value=…; value=a+b takes two."
    )
    signal_header: bool | None = option(None, "The first row of the signals names the nodes.", bool)
    random_edge_features: int | None = option(
        None, "Use this many seeded normal edge features, for timing.", int, limits=(0, _MAX_FEATURES)
    )

    delimiter: str | None = option(
        None,
        "What separates values, where several could.",
        choices=("comma", "semicolon", "tab", "bar", "blank"),
    )
    header: bool | None = option(None, "The first row names the columns.", bool)
    date_order: str | None = option(
        None,
        "How to read a date such as 01/02/24 or 010224. With none, digits are plain numbers.",
        choices=("day-first", "month-first", "year-first", "none"),
    )
    snapshot_order: str | Sequence[str] | None = option(
        None, "The snapshots' labels in time order, as A,B,…; or listed, for the order in which they appear."
    )
    decimal: str | None = option(
        None, "What marks decimals, in numbers such as 1,234 and 1.234.", choices=("point", "comma")
    )
    missing: str | None = option(
        None,
        "For missing and infinite values: drop leaves out their rows; fill gives a feature its training "
        "mean, and drops the rows without an id or a time.",
        choices=("drop", "fill"),
    )
    member: str | None = option(None, "The file to read, in a zip archive or a folder that holds several.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("bipartite", "header", "signal_header"):
            if getattr(self, name) not in (None, True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if not isinstance(self.member, str | None):
            raise InputError(f"member must be a file's name, not {self.member!r}.")
        if isinstance(self.features, Iterator):
            object.__setattr__(self, "features", list(self.features))  # it is asked for more than once
        if self.positive is not None and self.label is None:
            raise InputError("--positive names one of the labels. Add --label COLUMN, or leave it out.")
        self.chosen_columns()  # these two refuse a malformed value before a long read
        self.chosen_signal_columns()
        if self.random_edge_features is not None and self._names_edge_features():
            raise InputError(
                "--random-edge-features replaces the edge features, so it cannot go with --features or "
                "--edge-features. Leave one out."
            )

    def given(self) -> dict[str, Any]:
        return {name: value for name in self.names() if (value := getattr(self, name)) is not None}

    def chosen_columns(self) -> dict[str, str | int]:
        """The column that the user gave for each role, if any."""
        chosen = _roles("--columns", self.columns, ROLES + _SNAPSHOT_ROLES)
        if {"time", "snapshot"} <= chosen.keys():
            raise InputError("--columns gives a time, for events, and a snapshot, for snapshots. Give one.")
        return chosen

    def chosen_signal_columns(self) -> dict[str, str]:
        chosen = _roles("--signal-columns", self.signal_columns, _SIGNAL_ROLES)
        return {role: str(column) for role, column in chosen.items()}

    def columns_by_position(self) -> bool:
        """Whether `columns` relies on no name in a header."""
        return all(str(wanted).isdecimal() for wanted in self.chosen_columns().values())

    def chosen_features(self) -> list[str | int]:
        return _items(self.features)

    def chosen_order(self) -> list[str]:
        return list(map(str, _items(self.snapshot_order)))

    def given_scales(self) -> ScaledFeatures:
        return self.features if isinstance(self.features, ScaledFeatures) else ScaledFeatures()

    def replaces_edge_features(self) -> bool:
        """Whether the graph's own give way to the user's."""
        return self._names_edge_features() or self.random_edge_features is not None

    def _names_edge_features(self) -> bool:
        return bool(self.chosen_features()) or self.edge_features is not None


def _roles(name: str, given: Any, known: tuple[str, ...]) -> dict[str, str | int]:
    pairs: list[Any] = []
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif given is not None:
        pairs = [[part.strip() for part in item.split("=", 1)] for item in _items(str(given))]
    if any(len(pair) != 2 or pair[1] == "" for pair in pairs):
        raise InputError(f"{name} takes the form {'=…,'.join(known[:3])}=…, not {given!r}.")
    for role, _ in pairs:
        if role not in known:
            raise unknown(f"role in {name}", role, known)
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{name} gives a role twice in {given!r}. Give each once.")
    return dict(pairs)


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value] * (value is not None)


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(Options):
    """The size and seed of a generated graph."""

    events: int = option(25_000, "Events in the graph.", int, limits=(1, 10**9))
    nodes: int | None = option(
        None, "Nodes in the graph; by default, one for every 20 events.", int, limits=(2, 10**9)
    )
    edge_features: int = option(0, "Features of each event.", int, limits=(0, _MAX_FEATURES))
    seed: int = option(0, "The same seed gives the same graph.", int, limits=(0, 2**32 - 1))
