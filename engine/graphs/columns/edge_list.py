"""Builds a `StaticGraph` from a table that has no time column."""

import re

import numpy as np

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.assemble import read_ends
from engine.graphs.columns.ends import add_named_ends, add_other_ends, free_columns, two_id_spaces
from engine.graphs.columns.features import read_node_features
from engine.graphs.columns.guess import distinct, signs_of_time
from engine.graphs.columns.layout import chosen_roles
from engine.graphs.columns.missing import whole_rows_of
from engine.graphs.columns.times import holds_dates
from engine.graphs.columns.values import read_numbers
from engine.graphs.file_features import Features
from engine.graphs.options import NO_TIME, ReadOptions
from engine.graphs.static import StaticGraph
from engine.graphs.table import Remarks, Table

_KONECT_SYMMETRIC = re.compile(r"%\s*sym\b")


def is_edge_list(table: Table, options: ReadOptions, times_wanted: bool) -> bool:
    """Of a table in which no time was found. Where times are wanted, no column may be left to hold them."""
    if "time" in options.chosen_columns():
        return NO_TIME in options.chosen_columns().items()
    header, columns = table.names or [], free_columns(table, {})
    if names.time_columns(header) or len(columns) < 2 or any(map(holds_dates, table.columns)):
        return False
    timeless = [column for column in names.weight_columns(header) if not signs_of_time(table, column)]
    timeless += [*names.edge_id_columns(header), chosen_roles(table, options).get("weight", -1)]
    left = [column for column in columns if column not in timeless]
    return not times_wanted or sum(i < 2 or distinct(table, column) > 1 for i, column in enumerate(left)) <= 2


def with_ends(table: Table, known: dict[str, int], options: ReadOptions) -> dict[str, int]:
    roles = dict(known)
    add_named_ends(table, roles)
    add_other_ends(table, roles, free_columns(table, roles), options)
    return roles


def read_weights(table: Table, column: int) -> Features:
    remedy = "To leave the weights out, give that column another name."
    weights = read_numbers(table, column, remedy)
    if (bad := (weights < 0) | (weights > np.finfo(np.float32).max)).any():
        problem = "but a weight cannot be negative, or too large for float32"
        raise table.bad_value(column, int(np.argmax(bad)), problem, f"Rescale them. {remedy}")
    return weights.astype(np.float32)


def assemble_edge_list(name: str, table: Table, options: ReadOptions, remarks: Remarks) -> StaticGraph:
    if options.replaces_edge_features():
        raise InputError(
            "It has no time column, and a static graph holds no edge features. "
            "Leave out --features, --edge-features and --random-edge-features."
        )
    roles = with_ends(table, chosen_roles(table, options), options)
    ends, weight = (roles["src"], roles["dst"]), roles.get("weight")
    remarks.notes.append(
        f"There is no time column, so the graph is static. The source is {table.label(ends[0])}, "
        f"and the destination {table.label(ends[1])}."
    )
    if ignored := free_columns(table, roles):
        remarks.warnings.append(f"Ignored: {table.labels(ignored)}. --columns weight=… chooses a weight.")
    with whole_rows_of(
        table, options, remarks, ends, {} if weight is None else {weight: "a weight"}
    ) as table:
        src, dst, ids, first_dst = read_ends(table, ends, two_id_spaces(table, roles, options), remarks)
        weights = None if weight is None else read_weights(table, weight)

    # Nodes keep the order of their ids, which often puts neighbours close together in memory.
    order = np.lexsort((ids, np.arange(len(ids)) >= first_dst))
    order = order[np.bincount(np.concatenate([src, dst]), minlength=len(ids))[order] > 0]
    number = np.empty(len(ids), np.int32)
    number[order] = np.arange(len(order))
    node_features = read_node_features(ids[order], options, remarks).values
    return StaticGraph(
        name=name,
        src=number[src],
        dst=number[dst],
        nodes=len(order),
        node_features=node_features,
        symmetric=any(map(_KONECT_SYMMETRIC.match, table.comments)),
        weights=weights,
        node_ids=ids[order],
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )
