"""The state itself. It grows with the nodes and the distinct pairs, and not with the events.

Batches are counted from the history's first event, and the last, the *open* one, is run again once it has
more events. The tables are as of the *settled* event, the first of that batch's time, since no score of that
time may see more. Rows that were written since then are *pending*.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.graphs.node_names import NodeNames
from engine.models.find import find_model
from engine.plan.event_log import EventLog, Reach
from engine.plan.mailbox import SLOTS, UNITS
from engine.plan.pair_history import RECENT
from engine.plan.walks import LENGTHS, WIDTH, start_walks
from engine.training.live.excerpt import Past
from engine.util.columns import Columns, distinct

IS_SOURCE, IS_DESTINATION = 1, 2
_UPDATING_EVENTS = 2  # a row's last, and the one before, which gives its gap


class Facts(NamedTuple):
    """What the checkpoint's manifest says of the state."""

    batch_size: int
    events: int = 0
    first_time: float = 0
    in_seconds: bool = False
    two_id_spaces: bool | None = None


class LiveState:
    def __init__(
        self, config: RunConfig, facts: Facts, arrays: Mapping[str, np.ndarray], widths: tuple[int, int]
    ) -> None:
        """From what `arrays` gave. `config` is the model's, and `widths` its edge and node features'."""
        kinds = _kinds(config, widths, arrays["event.time"].dtype, "sides" in arrays)
        if {name: (array.dtype, *array.shape[1:]) for name, array in arrays.items()} != kinds:
            raise ValueError("its state is not of this model")
        (model, spec), self.facts, self._config = find_model(config.model), facts, config
        ids, sides = json.loads(arrays["ids"].tobytes()), arrays.get("sides")
        is_plain = all(isinstance(id_, int) and abs(id_) < 2**63 for id_ in ids)
        self.names = NodeNames("The state", np.array(ids, np.int64 if is_plain else object), sides)
        events, self.tables = (
            Columns({name[len(part) :]: array for name, array in arrays.items() if name.startswith(part)})
            for part in ("event.", "node.")
        )
        _require_sound(events, self.tables, arrays["pending_units"], len(ids), facts)
        self.log, self.pending = EventLog(events, len(ids)), (arrays["pending_units"], arrays["pending_rows"])
        self._kept, self._has_walks = self.log.events, model.has_walks
        fan_outs = (
            (config.neighbours,)
            if spec.state == "mailbox"
            else spec.fan_outs(config.neighbours, config.layers)
        )
        self._reach = Reach(
            own=RECENT if config.pair_history else _UPDATING_EVENTS,
            neighbours=max(fan_outs, default=0),
            hops=len(fan_outs),
            of_neighbours=_UPDATING_EVENTS * (spec.state == "memory"),
        )

    @classmethod
    def before(cls, graph: EventGraph, config: RunConfig, widths: tuple[int, int]) -> Self:
        """An empty one, from which to replay a graph."""
        kinds = _kinds(config, widths, graph.times.dtype, graph.bipartite)
        arrays = {name: np.zeros((0, *shape), kind) for name, (kind, *shape) in kinds.items()}
        facts = Facts(config.batch_size, 0, graph.times[0].item(), graph.in_seconds, graph.two_id_spaces)
        return cls(config, facts, arrays | {"ids": _as_bytes([])}, widths)

    def arrays(self) -> dict[str, np.ndarray]:
        self._forget()
        arrays = {f"event.{name}": self.log[name] for name in self.log.columns}
        arrays |= {f"node.{name}": table[: self.nodes] for name, table in self.tables.items()}
        arrays |= {} if self.names.sides is None else {"sides": self.names.sides}
        pending = dict(zip(("pending_units", "pending_rows"), self.pending, strict=True))
        return arrays | pending | {"ids": _as_bytes(self.names.ids.tolist())}

    @property
    def nodes(self) -> int:
        return len(self.names.ids)

    @property
    def last_time(self) -> Any:
        return self.log["time"][-1]

    @property
    def start(self) -> int:
        """Of the open batch."""
        return self.facts.events - self.facts.events % self.facts.batch_size

    @property
    def settled(self) -> int:
        """If no batch is open, the next event may yet have the last one's time."""
        return self._first_at_time(min(self.start, self.facts.events - 1))

    def reserve_nodes(self, nodes: int) -> None:
        """Rows beyond the known nodes are those of a node with no event."""
        before = self.tables.capacity
        self.tables.reserve(nodes)
        self.log.reserve_nodes(nodes)
        if self._has_walks:
            start_walks(self.tables["walks"][before:], before, self._config.seed)

    def context(self, sources: np.ndarray, destinations: np.ndarray, runs: bool, pairs: bool) -> np.ndarray:
        """The log's events that those roots need, and with `runs` those that running the open batch does."""
        log = self.log
        if not log.events:
            return np.empty(0, np.int64)
        last = self._first_at_time(self.facts.events - 1)
        horizon = self._position(self._first_at_time(min(self.settled, last - last % self._config.pair_lag)))
        sources, has_mails = distinct(sources), "mails" in self.tables
        # Where mails are not settled, their senders' neighbours tell whom they reached.
        unsettled = runs or (has_mails and self.start == self.facts.events)
        roots = distinct(
            sources,
            destinations,
            log["ends"][self._position(self.settled) if unsettled else log.events :].ravel(),
        )
        # Walks are as of the time before the settled one, so the event before the horizon is needed too.
        found = [np.arange(max(0, horizon - 1), log.events), log.context(roots, horizon, self._reach)]
        if pairs:
            found.append(log.last_of_pairs(sources, destinations, horizon))
        if has_mails:
            is_sent = np.arange(SLOTS, 0, -1) <= self.tables["received"][roots, None]
            found.append(self._position(self.tables["mails"][roots][is_sent] >> 1))
        return distinct(*found)

    def past(self, events: np.ndarray, nodes: np.ndarray, added: int) -> Past:
        """For an excerpt of those events of the log, with so many after them."""
        known = self.facts.events
        numbers = np.concatenate([self.log["number"][events], np.arange(known, known + added)])
        settled, start = numbers.searchsorted([self.settled, self.start]).tolist()
        # A whole graph's tables are large, and hold nothing yet.
        tables = (
            self.tables.take(nodes)
            if known
            else {
                name: table[: len(nodes)].copy()
                if name == "walks"
                else np.zeros_like(table, shape=(len(nodes), *table.shape[1:]))
                for name, table in self.tables.items()
            }
        )
        return Past(nodes, tables, numbers, self.log["ranks"][events], settled, start, self.facts.batch_size)

    def append(self, events: dict[str, np.ndarray], features: Any) -> None:
        """The tables are already as of the event that these will settle. Features may be in a file."""
        log, first = self.log, self.facts.events
        log.columns["time"] = log.columns["time"].astype(
            np.result_type(log["time"], events["time"]), copy=False
        )
        for side, role in enumerate((IS_SOURCE, IS_DESTINATION)):
            self.tables["roles"][events["ends"][:, side]] |= role
        log.append(events)
        self.facts = self.facts._replace(events=first + len(features))
        if log.events > 2 * self._kept:
            self._forget()
        new = self._position(first)
        log["features"][new:] = np.asarray(features[log["number"][new:] - first])

    def _forget(self) -> None:
        """All that no root can need again. Each pair's last event stays, to tell that it has occurred."""
        if self._kept < self.log.events:
            everyone = np.arange(self.nodes, dtype=np.int32)
            self.log.keep(self.context(everyone, everyone, runs=False, pairs=True))
            self._kept = self.log.events

    def _position(self, numbers: Any) -> Any:
        return self.log["number"].searchsorted(numbers)

    def _first_at_time(self, number: int) -> int:
        return int(self.log["tie"][self._position(number)]) if number > 0 else 0


def _as_bytes(ids: list[Any]) -> np.ndarray:
    return np.frombuffer(bytearray(json.dumps(ids).encode()), np.uint8)


def _kinds(
    config: RunConfig, widths: tuple[int, int], time: np.dtype, has_sides: bool
) -> dict[str, tuple[Any, ...]]:
    """Each array's type, and its shape after the first axis."""
    (model, spec), floats = find_model(config.model), np.float32
    kinds: dict[str, tuple[Any, ...]] = {
        "ids": (np.uint8,),  # as JSON
        "event.ends": (np.int32, 2),
        "event.time": (np.int64 if time.kind == "i" else np.float64,),
        "event.number": (np.int64,),
        "event.tie": (np.int64,),  # the number of the first event of its time
        "event.ranks": (np.int32, 3 * config.pair_history),
        "event.features": (floats, widths[0]),
        "node.roles": (np.int8,),
        "node.features": (floats, widths[1]),
        "node.rows": (floats, {"mailbox": UNITS, "memory": 1, None: 0}[spec.state], 2 * config.dim),
        "pending_units": (np.int64,),
        "pending_rows": (floats, 2 * config.dim),
    }
    if has_sides:
        kinds["sides"] = (np.int8,)
    if spec.state == "mailbox":
        kinds |= {"node.mails": (np.int64, SLOTS), "node.received": (np.int64,)}
    if model.has_walks:
        kinds |= {"node.walks": (floats, LENGTHS, WIDTH), "node.walks_as_of": (np.float64,)}
    return kinds


def _require_sound(events: Columns, tables: Columns, pending: np.ndarray, nodes: int, facts: Facts) -> None:
    """A checkpoint may be anyone's, and compiled code checks no bounds."""
    ends, rows = events["ends"], nodes * tables["rows"].shape[1]
    sizes_fit = {*map(len, events.values())} == {len(ends)} and {*map(len, tables.values())} == {nodes}
    indices_fit = ((ends >= 0) & (ends < nodes)).all() and ((pending >= 0) & (pending < rows)).all()
    in_order = (np.diff(events["number"], prepend=-1, append=facts.events) > 0).all()
    if not (sizes_fit and indices_fit and in_order and facts.batch_size > 0):
        raise ValueError("its state's tables do not fit together")
