"""Builds an `EventGraph` from a table: sorts its events, numbers its nodes and attaches features."""

import numpy as np

from engine.graphs.columns import features
from engine.graphs.columns.classes import read_classes
from engine.graphs.columns.column_features import Scales, column_features
from engine.graphs.columns.ids import read_ids
from engine.graphs.columns.layout import Layout
from engine.graphs.columns.missing import whole_rows_of
from engine.graphs.columns.ordering import in_order, time_order
from engine.graphs.columns.times import read_times, time_parts
from engine.graphs.events import EventGraph
from engine.graphs.file_features import Features, FileFeatures
from engine.graphs.numbering import Nodes, is_bipartite, number_nodes
from engine.graphs.options import ReadOptions, UnreadLabel
from engine.graphs.questions import AmbiguityError
from engine.graphs.split import split_points
from engine.graphs.table import Remarks, Table


def assemble(name: str, table: Table, layout: Layout, options: ReadOptions, remarks: Remarks) -> EventGraph:
    ends, time = (layout.src, layout.dst), dict.fromkeys(time_parts(table, layout.time), "a time")
    with whole_rows_of(table, options, remarks, ends, time, layout.features) as table:
        times, in_seconds = read_times(table, layout.time, remarks)
        order = time_order(times, remarks)
        times = in_order(times, order)
        src, dst, ids, node_features = read_nodes(table, ends, layout.two_id_spaces, order, options, remarks)
        training = split_points(times)[0]
        edge_features, scales, filled = _edge_features(table, layout, options, order, training, remarks)
        labels = positive = None
        if layout.label is not None and not isinstance(options.label, UnreadLabel):
            labels, positive = read_classes(table, layout.label, options.positive, remarks)
    return EventGraph(
        name=name,
        src=src,
        dst=dst,
        times=times,
        nodes=len(ids),
        edge_features=edge_features,
        node_features=node_features.values,
        bipartite=is_bipartite(src, dst, len(ids)),
        node_ids=ids,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
        in_seconds=in_seconds,
        feature_scales=scales,
        edge_feature_names=features.feature_names(
            edge_features, options.edge_features, [table.name(column) for column in layout.features]
        ),
        node_feature_names=node_features.names,
        filled=filled,
        node_feature_scales=node_features.scales,
        rows=order if table.kept is None else in_order(table.kept, order),
        two_id_spaces=layout.two_id_spaces,
        labels=None if labels is None else in_order(labels, order),
        positive=positive,
    )


def read_nodes(
    table: Table,
    ends: tuple[int, int],
    two_id_spaces: bool | None,
    order: np.ndarray | None,
    options: ReadOptions,
    remarks: Remarks,
) -> tuple[Nodes, Nodes, np.ndarray, features.NodeFeatures]:
    """The rows' sources and destinations in the given order, and each node's id and features."""
    src, dst, ids, _ = read_ends(table, ends, two_id_spaces, remarks)
    src = in_order(src, order)
    dst = in_order(dst, order)
    src, dst, used = number_nodes(src, dst, len(ids), in_place=True)
    return src, dst, ids[used], features.read_node_features(ids[used], options, remarks)


def read_ends(
    table: Table, ends: tuple[int, int], two_id_spaces: bool | None, remarks: Remarks
) -> tuple[Nodes, Nodes, np.ndarray, int]:
    """As `read_ids`. If destinations get codes of their own, the last result is the first of those."""
    src, dst, ids = read_ids(table, *ends, remarks)
    if (two_id_spaces is False and table.names) or is_bipartite(src, dst, len(ids)):
        return src, dst, ids, 0
    if two_id_spaces:
        remarks.notes.append("Sources and destinations are different nodes, even where their ids are equal.")
        dst += len(ids)
        return src, dst, np.concatenate([ids, ids]), len(ids)
    # Two lists of names share one only by design, but any two counts share their numbers.
    if two_id_spaces is None and str(ids[0]).lstrip("-").isdigit():
        raise AmbiguityError(
            f"Some ids are in both {table.label(ends[0])} and {table.label(ends[1])}, and could be one node "
            "or two. Pass --bipartite if the ends are two kinds of thing, as users and items are, or else "
            "--no-bipartite.",
            "bipartite",
            (True, False),
        )
    remarks.notes.append("A source and a destination with the same id are one node; --bipartite parts them.")
    return src, dst, ids, 0


def _edge_features(
    table: Table,
    layout: Layout,
    options: ReadOptions,
    order: np.ndarray | None,
    training: int,
    remarks: Remarks,
) -> tuple[Features | FileFeatures, Scales, np.ndarray | None]:
    from_columns, scales, filled = column_features(table, layout, order, training, options, remarks)
    if options.edge_features is None:
        return from_columns, scales, filled
    given = features.read_edge_features(options.edge_features, table, order, remarks)
    return np.hstack([from_columns, np.asarray(given)]) if layout.features else given, scales, filled
