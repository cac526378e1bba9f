"""Puts signals on a graph: by id where both have ids, and otherwise by position if that is safe."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.graphs.adjacency import Adjacency
from engine.graphs.columns.features import read_node_features
from engine.graphs.columns.signal_table import Signals, read_signal_table, with_header
from engine.graphs.formats.matrix_files import read_array_file
from engine.graphs.formats.objects import as_array, frame_table
from engine.graphs.formats.unpack import File
from engine.graphs.formats.whole_table import read_whole_table
from engine.graphs.node_names import UNKNOWN, NodeNames, spell_ids
from engine.graphs.options import ReadOptions
from engine.graphs.snapshots import SnapshotSequence, fixed_bounds, missing_warnings
from engine.graphs.static import StaticGraph, no_features
from engine.graphs.table import Remarks, quote
from engine.util.files import expand_user

_ARRAY_FILES = (".npy", ".npz", ".pt")


def read_signals(source: Any, adjacency: Adjacency | None, options: ReadOptions, remarks: Remarks) -> Signals:
    graph = adjacency and adjacency.graph
    nodes = adjacency.graph.nodes if adjacency and adjacency.lists_nodes else None
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        is_timed = source.index.name is None and source.index.dtype.kind in "mM"
        table = frame_table(source.rename_axis("time") if is_timed else source, None).spelt_as(options)
        return read_signal_table(table, nodes, options, remarks)
    if not isinstance(source, str | os.PathLike):
        return signals_of_array(as_array(source))
    if not os.path.exists(path := expand_user(source)):  # noqa: PTH110 (this never raises)
        raise InputError("There is no such file.")
    if path.suffix.lower() in _ARRAY_FILES:
        return signals_of_array(read_array_file(File(path), "It"))
    table = read_whole_table(path, options, False, remarks)
    if table.names is None:
        known = spell_ids(graph.node_ids) if graph and graph.node_ids is not None else ()
        table = with_header(table, known, options).spelt_as(options)
    return read_signal_table(table, nodes, options, remarks)


def signals_of_array(array: np.ndarray) -> Signals:
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
        raise InputError(
            f"They are {array.dtype} of shape {array.shape}. Give numbers, as [periods, nodes] or [periods, "
            "nodes, channels]."
        )
    with np.errstate(over="ignore"):
        values = np.array(np.atleast_3d(array), np.float32, order="C")
    values[np.isinf(values)] = np.nan
    return Signals(values)


def place_signals(
    name: str, signals: Signals, adjacency: Adjacency | None, options: ReadOptions, remarks: Remarks
) -> SnapshotSequence:
    """The nodes are those of the signals, in their order."""
    periods, nodes = signals.values.shape[:2]
    if adjacency is None:
        none = np.empty(0, np.int32)
        adjacency = Adjacency(StaticGraph(name, none, none, 0, no_features(0), node_ids=none), False)
        remarks.notes.append("There are no edges, so each node is forecast from its own values.")
    graph = adjacency.graph
    if isinstance(graph, SnapshotSequence) and graph.snapshots != periods:
        raise InputError(f"The graph has {graph.snapshots:,} snapshots, and the signals {periods:,} periods.")
    by_position = graph.node_ids is None or signals.ids is None
    number = _by_position(adjacency, signals) if by_position else _by_id(graph, signals, remarks)
    remarks.notes.append(
        f"Signals are matched to the graph's nodes by {'position' if by_position else 'id'}."
    )
    kept = (number[graph.src] != UNKNOWN) & (number[graph.dst] != UNKNOWN)
    bounds = graph.bounds if isinstance(graph, SnapshotSequence) else fixed_bounds(graph.edges, periods)
    ids = graph.node_ids if signals.ids is None and adjacency.lists_nodes else signals.ids
    features = read_node_features(np.arange(nodes) if ids is None else ids, options, remarks).values
    if not features.size and graph.node_features.size:
        features = np.zeros((nodes, graph.node_features.shape[1]), np.float32)
        features[number[number != UNKNOWN]] = graph.node_features[number != UNKNOWN]
    return SnapshotSequence(
        name=name,
        src=number[graph.src[kept]],
        dst=number[graph.dst[kept]],
        weights=None if graph.weights is None else graph.weights[kept],
        bounds=np.append(0, np.cumsum(kept))[bounds],
        nodes=nodes,
        symmetric=graph.symmetric,
        signals=signals.values,
        node_features=features,
        node_ids=ids,
        period=signals.period,
        channel_names=signals.channels,
        by_position=by_position,
        notes=(*graph.notes, *remarks.notes),
        warnings=(*graph.warnings, *remarks.warnings, *missing_warnings(signals.values)),
    )


def _by_id(graph: StaticGraph | SnapshotSequence, signals: Signals, remarks: Remarks) -> np.ndarray:
    assert graph.node_ids is not None and signals.ids is not None
    number = NodeNames("", signals.ids, None).find(graph.node_ids, 0)
    if len(apart := np.delete(signals.ids, number[number != UNKNOWN])) and graph.nodes:
        remarks.warnings.append(
            f"{len(apart):,} of the signals' nodes, such as {quote(apart[0])}, are not in the graph, and "
            "have no edges."
        )
    if not (lacking := spell_ids(graph.node_ids[number == UNKNOWN])):
        return number
    problem = (
        f"{len(lacking):,} of the graph's {graph.nodes:,} nodes, such as {quote(lacking[0])}, have no signal"
    )
    # Where one counts from 0 and the other from 1, nearly all would match, and each the wrong node.
    is_shifted = _first_number(graph.node_ids) is not None and _first_number(signals.ids) not in (
        None,
        _first_number(graph.node_ids),
    )
    if is_shifted or 2 * (graph.nodes - len(lacking)) < min(graph.nodes, len(signals.ids)):
        raise InputError(
            f"{problem}; the signals' ids are such as {quote(signals.ids[0])}. Give both the same ids."
        )
    remarks.warnings.append(f"{problem}, and are left out with their edges.")
    return number


def _by_position(adjacency: Adjacency, signals: Signals) -> np.ndarray:
    graph, (periods, nodes) = adjacency.graph, signals.values.shape[:2]
    if not adjacency.lists_nodes:
        ids = np.asarray(graph.node_ids)
        if not len(ids):
            return ids.astype(np.int32)
        # Ids from 1 that stop short of the last node might be ids from 0 whose first node has no edge.
        is_numbers = ids.dtype.kind in "iu"
        if is_numbers and ((ids.min() == 0 and ids.max() < nodes) or (ids.min(), ids.max()) == (1, nodes)):
            return (ids - ids.min()).astype(np.int32)
        raise InputError(
            f"The signals have no ids, so the graph's must count their {nodes:,} nodes from 0, or from 1 to "
            f"{nodes:,}. Give the signals a header of ids."
        )
    if graph.nodes != nodes:
        turned = " They have as many periods: give a row for each period." * (periods == graph.nodes)
        raise InputError(f"The graph has {graph.nodes:,} nodes, and the signals {nodes:,}.{turned}")
    if signals.ids is not None and _first_number(signals.ids) is not None:
        return np.argsort(signals.ids).astype(np.int32)
    if not signals.is_ordered:
        raise InputError(
            "The matrix has no ids, and a long table does not say which of its nodes is in which row. Give "
            "the matrix a header of ids, or number the nodes from 0."
        )
    return np.arange(nodes, dtype=np.int32)


def _first_number(ids: np.ndarray) -> int | None:
    """0 or 1, if the ids are all the numbers from that one on."""
    is_count = ids.dtype.kind in "iu" and ids.min() in (0, 1) and np.ptp(ids) + 1 == len(ids)
    return int(ids.min()) if is_count else None


def is_data_sequence(source: Any) -> bool:
    """A list of PyG's `Data`, or one of PyG Temporal's signals."""
    is_list = (
        isinstance(source, list | tuple)
        and len(source) > 0
        and all(hasattr(each, "edge_index") for each in source)
    )
    return is_list or (hasattr(source, "snapshot_count") and hasattr(source, "targets"))


def read_data_sequence(snapshots: Sequence[Any]) -> SnapshotSequence:
    """The signals are each one's `y`, or else its `x`. With neither, links are predicted."""
    lists, weights = [as_array(each.edge_index) for each in snapshots], list(map(_weights_of, snapshots))
    key = next((key for key in ("y", "x") if getattr(snapshots[0], key, None) is not None), None)
    nodes, values = max(int(each.num_nodes) for each in snapshots), None
    if key:
        rows = [as_array(getattr(each, key)) for each in snapshots]
        if len({row.shape for row in rows}) > 1 or rows[0].shape[:1] != (nodes,):
            raise InputError(
                f"Each snapshot's {key} must have one shape, with a row for each of {nodes:,} nodes."
            )
        values = np.stack(rows)
        if (
            values.ndim > 2
            and values.shape[-1] > 1
            and np.array_equal(values[1:, ..., :-1], values[:-1, ..., 1:], equal_nan=True)
        ):
            values = values[..., 0]  # each holds a window of periods, which moves by one
        values = signals_of_array(values).values
    if not all(ends.ndim == 2 and len(ends) == 2 and ((ends >= 0) & (ends < nodes)).all() for ends in lists):
        raise InputError(
            f"Each edge_index must be of shape [2, edges], and name nodes from 0 to {nodes - 1:,}."
        )
    sizes = np.array([ends.shape[1] for ends in lists])
    bounds = np.stack([sizes.cumsum() - sizes, sizes.cumsum()], axis=1)
    if all(np.array_equal(each, part[0]) for part in (lists, weights) for each in part):
        lists, weights, bounds = lists[:1], weights[:1], fixed_bounds(sizes[0], len(sizes))
    src, dst = np.concatenate(lists, axis=1).astype(np.int32)
    return SnapshotSequence(
        name="Data",
        src=src,
        dst=dst,
        weights=np.concatenate(weights),
        bounds=bounds,
        nodes=nodes,
        symmetric=False,
        signals=values,
        node_features=no_features(nodes),
        notes=(f"The signals to forecast are each snapshot's {key}.",) * bool(key),
        warnings=tuple(missing_warnings(values)),
    )


def _weights_of(data: Any) -> np.ndarray:
    given = next(
        (each for key in ("edge_weight", "edge_attr") if (each := getattr(data, key, None)) is not None), None
    )
    edges = data.edge_index.shape[-1]
    weights = np.ones(edges, np.float32) if given is None else as_array(given).astype(np.float32).ravel()
    if len(weights) != edges or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            "A snapshot's edge_weight or edge_attr must be one finite weight an edge, and not negative."
        )
    return weights
