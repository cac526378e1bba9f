"""Builds a `SnapshotSequence` from a table of edges that has a snapshot column."""

import numpy as np

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.assemble import read_nodes
from engine.graphs.columns.edge_list import read_weights, with_ends
from engine.graphs.columns.ends import free_columns, two_id_spaces
from engine.graphs.columns.guess import signs_of_time
from engine.graphs.columns.layout import chosen_roles
from engine.graphs.columns.missing import whole_rows_of
from engine.graphs.columns.snapshot_labels import read_labels
from engine.graphs.columns.times import holds_dates
from engine.graphs.numbering import is_bipartite
from engine.graphs.options import ReadOptions
from engine.graphs.questions import AmbiguityError
from engine.graphs.snapshots import SnapshotSequence, consecutive_bounds
from engine.graphs.table import Remarks, Table


def snapshot_column(table: Table, options: ReadOptions, remarks: Remarks) -> int | None:
    """None where the table lists events, or a static graph's edges."""
    roles = chosen_roles(table, options)
    if "snapshot" in roles:
        return roles["snapshot"]
    named = [column for column in names.snapshot_columns(table.names or []) if column not in roles.values()]
    if named and "time" not in options.chosen_columns():
        times = [column for column in _time_columns(table) if column not in named]
        years = [column for column, name in enumerate(table.names or []) if names.time_part(name) == "year"]
        if years and {*times} <= {*years}:
            joined = "+".join(map(table.reference, (years[0], named[0])))
            raise AmbiguityError(
                f"The snapshots of {table.label(named[0])} could start again in each year. Pass --columns "
                f"snapshot={joined} to join the two, or name one.",
                choices=(joined,),
            )
        if times:
            remarks.warnings.append(
                f"The rows are read as timed events, because of {table.label(times[0])}. For the snapshots "
                f"of {table.label(named[0])}, pass --columns snapshot={named[0]}."
            )
        else:
            return _only(table, named, "snapshot")
    return None


def assemble_snapshots(
    name: str, table: Table, label: int, options: ReadOptions, remarks: Remarks
) -> SnapshotSequence:
    if options.replaces_edge_features():
        raise InputError(
            "It lists snapshots, whose edges have weights but no features. Leave out --features, "
            "--edge-features and --random-edge-features; --columns weight=… chooses a weight."
        )
    roles = snapshot_roles(table, {**chosen_roles(table, options), "snapshot": label}, options)
    src_column, dst_column, weight = roles["src"], roles["dst"], roles.get("weight")
    remarks.notes.append(
        f"The source is {table.label(src_column)}, the destination {table.label(dst_column)}, "
        + ("" if weight is None else f"the weight {table.label(weight)}, ")
        + f"and the snapshot {table.label(label)}. Each edge goes both ways."
    )
    if ignored := free_columns(table, roles):
        remarks.notes.append(f"Ignored: {table.labels(ignored)}. --columns weight=… chooses a weight.")

    ends = (src_column, dst_column)
    others = {roles[role]: f"a {role}" for role in ("snapshot", "weight") if role in roles}
    with whole_rows_of(table, options, remarks, ends, others) as table:
        snapshot = read_labels(table, label, options.chosen_order(), remarks)
        order = np.argsort(snapshot, kind="stable")
        src, dst, ids, features = read_nodes(
            table, ends, two_id_spaces(table, roles, options), order, options, remarks
        )
        weights = None if weight is None else read_weights(table, weight)[order]
    return SnapshotSequence(
        name=name,
        src=src,
        dst=dst,
        weights=weights,
        bounds=consecutive_bounds(np.bincount(snapshot)),
        nodes=len(ids),
        symmetric=True,
        node_features=features.values,
        bipartite=is_bipartite(src, dst, len(ids)),
        node_ids=ids,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )


def snapshot_roles(table: Table, known: dict[str, int], options: ReadOptions) -> dict[str, int]:
    """With the ends, and the weight if there is one."""
    roles = dict(known)
    named = [column for column in names.strength_columns(table.names or []) if column not in roles.values()]
    if named and "weight" not in roles:
        roles["weight"] = _only(table, named, "weight")
    return with_ends(table, roles, options)


def _time_columns(table: Table) -> list[int]:
    header = table.names or []
    hinted = [column for column in names.hinted_time_columns(header) if signs_of_time(table, column)]
    dated = [column for column, values in enumerate(table.columns) if holds_dates(values)]
    return [*names.time_columns(header), *hinted, *dated]


def _only(table: Table, columns: list[int], role: str) -> int:
    if len(columns) > 1:
        raise AmbiguityError(
            f"The {role} could be any of {table.labels(columns)}. Say which with --columns {role}=…."
        )
    return columns[0]
