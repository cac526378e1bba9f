"""Decides which columns are the source and the destination, and whether they share their ids."""

import re

from engine.graphs.columns import names
from engine.graphs.columns.guess import ask, distinct, numbers_of, overlap
from engine.graphs.columns.times import time_parts
from engine.graphs.columns.values import as_text, is_blank
from engine.graphs.formats.delimiters import COLONS
from engine.graphs.options import ReadOptions
from engine.graphs.table import Table

_ENDS = ("src", "dst")
_KONECT_BIPARTITE = re.compile(r"%\s*bip\b")
_KONECT_ONE_KIND = re.compile(r"%\s*a?sym\b")
_STARS = re.compile(r"[1-5](\.0)?|[0-4]\.5")
_FIRST_ROWS = 10_000


def free_columns(table: Table, roles: dict[str, int]) -> list[int]:
    """Those that hold data, and have no role yet."""
    taken = {*roles.values()}
    for role in roles.keys() & {"time", "snapshot"}:
        taken.update(time_parts(table, roles[role]))
    return [
        column
        for column, values in enumerate(table.columns)
        if not (column in taken or is_blank(values) or (table.names and names.is_unnamed(table.name(column))))
    ]


def unclaimed_names(table: Table, roles: dict[str, int]) -> list[str]:
    return ["" if column in roles.values() else name for column, name in enumerate(table.names or [])]


def add_named_ends(table: Table, roles: dict[str, int]) -> None:
    pairs = [] if roles.keys() & _ENDS else names.endpoint_pairs(unclaimed_names(table, roles))
    if len(pairs) > 1:
        ends = sorted({column for pair in pairs for column in pair})
        raise ask(table, f"The source and the destination could be any of {table.labels(ends)}.")
    if pairs:
        roles["src"], roles["dst"] = pairs[0]
    for role, columns in zip(_ENDS, names.lone_endpoints(unclaimed_names(table, roles)), strict=True):
        if role not in roles and len(columns) == 1:
            roles[role] = columns[0]


def add_other_ends(table: Table, roles: dict[str, int], free: list[int], options: ReadOptions) -> None:
    """Takes the first free columns, if no other reading fits."""
    missing = [role for role in _ENDS if role not in roles]
    if not missing:
        return
    weights = names.weight_columns(table.names or [])
    free = [column for column in free if column not in weights]
    unclear = "It is not clear which columns are the source and the destination"
    if len(free) < len(missing) or (table.names and len(free) > len(missing)):
        raise ask(table, f"{unclear}.")
    guessed = dict(zip(missing, free, strict=False))
    if not options.chosen_columns().keys() & _ENDS:
        ends = [(roles | guessed)[role] for role in _ENDS]
        if rivals := [column for column in free[len(missing) :] if _could_be_end(table, column, ends)]:
            raise ask(table, f"{unclear}: {table.label(rivals[0])} could be one.")
        time = roles.get("time", roles.get("snapshot"))
        for column in guessed.values():
            if time is not None and _could_be_signal(table, column, ends, time):
                raise ask(
                    table,
                    f"{unclear}: {table.label(column)} could hold measurements, and not nodes. To forecast "
                    "those, pass --signal-columns time=…,node=…,value=….",
                )
    roles.update(guessed)


def _could_be_end(table: Table, column: int, ends: list[int]) -> bool:
    """As the object is in 'subject, relation, object': it is more like the subject than the relation is."""
    poorer, richer = sorted(ends, key=lambda end: distinct(table, end))
    shared = overlap(table, poorer, richer)
    if shared > 0.5 or distinct(table, column) <= distinct(table, poorer):
        return False
    are_names = numbers_of(table, column) is None and numbers_of(table, richer) is None
    return are_names or overlap(table, column, richer) > shared


def _could_be_signal(table: Table, column: int, ends: list[int], time: int) -> bool:
    """Numbers that the header does not call ids; or, with no header, one for each node at each time."""
    if table.names:
        doubtful = not (names.is_id(table.name(column)) or names.one_kind(*map(table.name, ends)))
    else:
        node = sum(ends) - column
        times, nodes = (len(as_text(table.columns[each][:_FIRST_ROWS]).unique()) for each in (time, node))
        is_grid = min(times, nodes) > 2 and 0.9 <= min(table.rows, _FIRST_ROWS) / (times * nodes) <= 1
        doubtful = is_grid and overlap(table, *ends) <= 0.5
    return doubtful and numbers_of(table, column) is not None


def two_id_spaces(table: Table, roles: dict[str, int], options: ReadOptions) -> bool | None:
    """Whether source 7 and destination 7 are different nodes. None where either could be meant."""
    if options.bipartite is not None:
        return bool(options.bipartite)
    ends = [table.name(roles[role]) for role in _ENDS]
    if (
        any(map(_KONECT_BIPARTITE.match, table.comments))
        or table.delimiter == COLONS
        or names.two_kinds(*ends)
    ):
        return True
    if any(map(_KONECT_ONE_KIND.match, table.comments)):
        return False
    if table.names:
        return False if names.is_dyglib(table.names) or names.one_kind(*ends) else None
    for column in free_columns(table, roles)[:2]:  # half a star to five, as in MovieLens
        stars = set(as_text(table.columns[column][:_FIRST_ROWS]).to_pylist())
        if len(stars) >= 3 and all(_STARS.fullmatch(text or "") for text in stars):
            return None
    return False
