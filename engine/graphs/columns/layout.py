"""Decides which column is which: from the user's options, then the header, then the values."""

from dataclasses import dataclass

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.ends import (
    add_named_ends,
    add_other_ends,
    free_columns,
    two_id_spaces,
    unclaimed_names,
)
from engine.graphs.columns.guess import (
    NoTimeColumn,
    Sign,
    ask,
    counts_rows,
    guess_time,
    later_time,
    signs_of_time,
)
from engine.graphs.columns.times import holds_dates, time_parts
from engine.graphs.columns.values import as_text, matches
from engine.graphs.options import NO_TIME, ROLES, ReadOptions, UnreadLabel
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Remarks, Table

_CLOCK = r"[1-9]0?:\d|:0?[1-9]"  # but not midnight, which a DataFrame gives to bare dates


@dataclass(frozen=True)
class Layout:
    src: int
    dst: int
    time: int
    features: list[int]
    standardise: bool
    """True for features that the user chose; those that the header declares are ready as they are."""
    two_id_spaces: bool | None
    """None where nothing says whether source 7 and destination 7 are the same node."""
    label: int | None = None


def chosen_roles(table: Table, options: ReadOptions) -> dict[str, int]:
    chosen = options.chosen_columns().items()
    roles = {role: table.find(wanted, "--columns") for role, wanted in chosen if (role, wanted) != NO_TIME}
    if len(set(roles.values())) < len(roles):
        raise InputError("--columns gives one column two roles. Give each role its own.")
    return roles


def choose_layout(table: Table, options: ReadOptions, remarks: Remarks) -> Layout:
    roles = chosen_roles(table, options)
    features = [table.find(wanted, "--features") for wanted in options.chosen_features()]
    label = _find_label(table, options, [*roles.values(), *features])
    declared = [column for column in names.feature_columns(table.names or []) if column != label]
    if NO_TIME in options.chosen_columns().items():
        raise NoTimeColumn("It has no time column.")
    timed = "time" in roles or names.time_columns(table.names or [])
    if len(table.columns if timed else free_columns(table, {})) < 3:
        raise (InputError if timed else NoTimeColumn)(
            "There is no time column, or an end is missing: an event needs a source, a destination and a "
            f"time, and the only columns are {table.preview()}."
        )
    roles |= {} if label is None else {"label": label}
    _complete(table, roles, {*declared, *features}, options)
    if "weight" in roles:
        raise InputError(
            "Only snapshots and static graphs have weights. Give --columns snapshot=… or time=none with it; "
            "or, for events, make the weight a feature with --features."
        )
    src, dst, time = roles["src"], roles["dst"], roles["time"]
    remarks.notes.append(
        f"The source is {table.label(src)}, the destination {table.label(dst)}, and the time "
        f"{' with '.join(table.label(column) for column in time_parts(table, time))}."
    )
    standardise, free = bool(features), free_columns(table, roles)
    if not options.replaces_edge_features():
        features = [column for column in declared if column not in roles.values()]
    if features:
        how = "standardised on the training split" if standardise else "used as they are"
        span = f"{table.label(features[0])} to {table.label(features[-1])}"
        listed = table.labels(features) if standardise or len(features) < 3 else span
        remarks.notes.append(f"Edge features, {how}: {listed}.")
    if ignored := [column for column in free if column not in features]:
        remarks.notes.append(
            f"Ignored: {table.labels(ignored)}. --features makes columns into edge features."
        )
    return Layout(src, dst, time, features, standardise, two_id_spaces(table, roles, options), label)


def _find_label(table: Table, options: ReadOptions, inputs: list[int]) -> int | None:
    if options.label is None:
        return None
    try:
        label = table.find(options.label, "--label")
    except InputError:
        if isinstance(options.label, UnreadLabel):
            return None
        raise
    if label in inputs and not isinstance(options.label, UnreadLabel):
        raise InputError(
            f"The label, {table.label(label)}, is also given as an input, from which a model would only copy "
            "it. Take it out of --features or --columns."
        )
    return None if label in inputs else label


def _complete(table: Table, roles: dict[str, int], features: set[int], options: ReadOptions) -> None:
    """Add the roles that the user did not give."""

    def free() -> list[int]:
        return [column for column in free_columns(table, roles) if column not in features]

    add_header_roles(table, roles)
    has_spare = not table.names and "src" not in roles and len(free()) > len({*ROLES} - roles.keys())
    if has_spare and counts_rows(table, free()[0]):
        raise ask(table, f"The values of {table.label(free()[0])} could be row numbers.")
    if "time" not in roles:
        roles["time"] = _unnamed_time(table, roles, free())
    if "time" not in options.chosen_columns():
        _check_whole_time(table, roles["time"], free())
    add_other_ends(table, roles, free(), options)


def add_header_roles(table: Table, roles: dict[str, int]) -> None:
    add_named_ends(table, roles)
    if "time" not in roles:
        header = unclaimed_names(table, roles)
        times = names.time_columns(header) or [
            c for c in names.hinted_time_columns(header) if c in table.joined or signs_of_time(table, c)
        ]
        # A time of day goes with the date before it, and a day with its year.
        firsts = [*table.joined[:1], *(column - 1 for column in times if column)]
        leads = {part: first for first in firsts for part in time_parts(table, first)}
        times = sorted({leads.get(column, column) for column in times})
        if len(times) > 1:
            _check_whole_time(table, times[0], times[1:])
            raise ask(table, f"The time could be any of {table.labels(times)}.")
        if times:
            roles["time"] = times[0]


def _check_whole_time(table: Table, time: int, free: list[int]) -> None:
    """A day alone, or a time of day alone, would put the rows in the wrong order."""
    own = time_parts(table, time)
    dated = time in table.joined or holds_dates(table.columns[time])
    parts = [c for c in names.time_part_columns(table.names or [], time, within_a_day=dated) if c in free]
    clocks = as_text(table.columns[own[-1]][:100])
    if not parts or (matches(clocks, _CLOCK).any() if dated else Sign.UNIX in signs_of_time(table, time)):
        return
    parts = sorted({*own, *parts}, key=lambda column: names.time_part_rank(table.name(column)))
    joined = "+".join(map(table.reference, parts))
    raise AmbiguityError(
        f"The time could be any of {table.labels(parts)}, or have a part in each. Pass --columns "
        f"time={joined} to join them, or name one.",
        choices=(joined,),
    )


def _unnamed_time(table: Table, roles: dict[str, int], free: list[int]) -> int:
    if not roles.keys() & ROLES and len(free) >= 3:
        return guess_time(table, free)
    if not table.names and {"src", "dst"} <= roles.keys() and free:
        return later_time(table, free)
    times = [column for column in free if Sign.UNIX in signs_of_time(table, column)]
    if not times:
        raise ask(table, "There is no time column.", NoTimeColumn)
    if len(times) > 1:
        raise ask(table, f"The time could be any of {table.labels(times)}.")
    return times[0]
