"""Reads what Python users hold: DataFrames, arrays, PyG's objects, and graphs that are read already."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.graphs.columns.assemble import assemble
from engine.graphs.columns.features import NodeFeatures, read_node_features, take_node_rows
from engine.graphs.columns.kinds import Graph, graph_of_table, refuse_options
from engine.graphs.columns.layout import Layout
from engine.graphs.events import EventGraph
from engine.graphs.formats.objects import (
    arrays_table,
    arrow_table,
    as_array,
    frame_table,
    mapping_table,
    matrix_table,
)
from engine.graphs.options import ReadOptions
from engine.graphs.static import StaticGraph, check_node_count, no_features
from engine.graphs.table import Remarks

_TIME_ATTRIBUTES = ("edge_time", "time", "t", "timestamp", "edge_timestamp", "ts")


def read_object(source: Any, options: ReadOptions, times_wanted: bool) -> Graph:
    if options.member is not None:
        raise InputError("--member chooses a file in a zip archive or a folder. Leave it out.")
    if isinstance(source, EventGraph):
        return _reread(source, options) if options.given() else source
    name, remarks = type(source).__name__, Remarks()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        name, table = "DataFrame", frame_table(source, options.rows)
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        table = arrow_table(source, options.rows)
    elif isinstance(source, tuple):
        name, table = "arrays", arrays_table(source, options.rows)
    elif isinstance(source, Mapping):
        name, table = "arrays", mapping_table(source, options.rows)
    elif hasattr(source, "shape") and hasattr(source, "dtype"):
        name, table = "array", matrix_table(as_array(source), options.rows)
    elif hasattr(source, "edge_types"):
        raise InputError("It has several types of edge. Give one type's, or its to_homogeneous().")
    elif all(hasattr(source, key) for key in ("src", "dst", "t")):
        name, table = "TemporalData", arrays_table((source.src, source.dst, source.t), options.rows)
        options = _with_own_features(options, getattr(source, "msg", None), getattr(source, "x", None))
    elif getattr(source, "edge_index", None) is not None:
        return _read_data(source, options)
    else:
        raise InputError(
            "Give a path, a sample's name, a DataFrame, a tuple of arrays (src, dst, time), "
            "or PyG's TemporalData or Data."
        )
    return graph_of_table(name, table.spelt_as(options), options, remarks, times_wanted)


def _read_data(data: Any, options: ReadOptions) -> Graph:
    """PyG's `Data`: events if its edges have times, and otherwise static."""
    ends = as_array(data.edge_index)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise InputError(f"Its edge_index must be integers of shape [2, edges], not {ends.shape}.")
    features = getattr(data, "x", None)
    timed = [key for key in _TIME_ATTRIBUTES if getattr(data, key, None) is not None]
    if not timed:
        refuse_options(options)
        return _static_data(data, ends, features)
    times = as_array(getattr(data, timed[0]))
    if times.size != ends.shape[1]:
        raise InputError(
            f"Its {timed[0]} has {times.size:,} values for {ends.shape[1]:,} edges. Give one each."
        )
    options = _with_own_features(options, getattr(data, "edge_attr", None), features)
    table = arrays_table((*ends, times.ravel()), options.rows)
    return graph_of_table("Data", table, options, Remarks([f"The times are its {timed[0]}."]), True)


def _static_data(data: Any, ends: np.ndarray, features: Any) -> StaticGraph:
    nodes, remarks = int(data.num_nodes), Remarks(["Its edges have no times, so the graph is static."])
    check_node_count(nodes)
    if not nodes or (ends.size and not 0 <= ends.min() <= ends.max() < nodes):
        raise InputError(f"Its edge_index must name nodes from 0 to below its num_nodes, {nodes:,}.")
    if getattr(data, "edge_attr", None) is not None:
        remarks.warnings.append("Ignored: edge_attr. A static graph's edges have no features.")
    labels = None if getattr(data, "y", None) is None else as_array(data.y)
    is_class = labels is not None and labels.shape == (nodes,) and labels.dtype.kind in "biu"
    return StaticGraph(
        name="Data",
        src=ends[0].astype(np.int32),
        dst=ends[1].astype(np.int32),
        nodes=nodes,
        node_features=(
            no_features(nodes) if features is None else take_node_rows(features, np.arange(nodes), remarks)
        ),
        labels=labels.astype(np.int64) if labels is not None and is_class else None,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )


def _with_own_features(options: ReadOptions, edges: Any, nodes: Any) -> ReadOptions:
    """An object's own features stay unless the options give others."""
    if options.node_features is None:
        options = dataclasses.replace(options, node_features=nodes)
    if options.replaces_edge_features():
        return options
    return dataclasses.replace(options, edge_features=edges)


def _reread(graph: EventGraph, options: ReadOptions) -> EventGraph:
    """Apply options to a graph that is already read, by reading its node numbers as ids."""
    if options.chosen_columns() or options.chosen_features() or options.label is not None:
        raise InputError(
            "This graph is already read, so it has no columns. Pass --columns, --features or --label with "
            "its file."
        )
    table = arrays_table((graph.src, graph.dst, graph.times), options.rows)
    layout = Layout(0, 1, 2, features=[], standardise=False, two_id_spaces=bool(options.bipartite))
    remarks = Remarks(list(graph.notes), list(graph.warnings))
    own = _with_own_features(dataclasses.replace(options, node_features=None), graph.edge_features, None)
    result = assemble(graph.name, table, layout, own, remarks)
    before = np.asarray(result.node_ids)
    ids = before if graph.node_ids is None else graph.node_ids[before]
    of_nodes = NodeFeatures(graph.node_features[before], graph.node_feature_names, graph.node_feature_scales)
    if options.node_features is not None:
        of_nodes = read_node_features(ids, options, remarks)
    if own.edge_features is graph.edge_features:
        result = dataclasses.replace(
            result,
            feature_scales=graph.feature_scales,
            edge_feature_names=graph.edge_feature_names,
            filled=None if graph.filled is None else graph.filled[: result.events],
        )
    return dataclasses.replace(
        result,
        node_ids=ids,
        node_features=of_nodes.values,
        notes=tuple(dict.fromkeys(remarks.notes)),
        in_seconds=graph.in_seconds,
        node_feature_names=of_nodes.names,
        node_feature_scales=of_nodes.scales,
        rows=None if graph.rows is None else graph.rows[: result.events],
        two_id_spaces=options.bipartite or graph.two_id_spaces,
        labels=None if graph.labels is None else graph.labels[: result.events],
        positive=graph.positive,
    )
