"""Reads snapshots and their signals from the JSON forms of PyTorch Geometric Temporal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.graphs.formats.json_values import common_shape, read_array, read_json
from engine.graphs.formats.unpack import File
from engine.graphs.numbering import is_bipartite
from engine.graphs.snapshots import SnapshotSequence, consecutive_bounds, empty_warnings, missing_warnings
from engine.graphs.static import MAX_NODES, no_features
from engine.graphs.table import Remarks, quote, quote_some

_SIGNAL_KEYS = ("y", "FX", "X", "block")
_FORMS = (
    "A JSON graph is an object with 'edges' and signals under 'FX' or 'X', or with 'edge_mapping', or with "
    "a key '0', '1', … for each period. Save other graphs as delimited text, such as CSV."
)


class _Found(NamedTuple):
    """A value, and the keys that lead to it."""

    value: Any
    where: str


def read_snapshot_json(file: File, name: str) -> SnapshotSequence:
    remarks = Remarks()
    document = read_json(file, remarks)
    if not isinstance(document, dict):
        raise InputError(f"It is JSON, but not an object. {_FORMS}")
    # Each reader takes out the keys that it uses, so what is left was ignored.
    periods = _in_order({key: document.pop(key) for key in list(document) if _is_period(key)}, "the file")
    if not all(isinstance(period, dict) for period in periods):
        raise InputError(f"Its periods are not objects with 'y' or 'edges'. {_FORMS}")
    edge_lists, weight_lists, fixed = _take_edges(document, periods)
    signals = _take_signals(document, periods, remarks)
    if fixed and signals is None:
        raise InputError(f"It has one list of edges and no signals, so nothing changes over time. {_FORMS}")
    count = len(edge_lists) if signals is None else len(signals)
    _check_periods(count, document.pop("time_periods", count), count if fixed else len(edge_lists))

    ids = _node_ids(document.pop("node_ids")) if "node_ids" in document else None
    if signals is not None and ids is not None and len(ids) != signals.shape[1]:
        raise InputError(
            f"node_ids names {len(ids):,} nodes, but the signals have {signals.shape[1]:,}. "
            "Give signals as [periods, nodes], with a value for every node."
        )
    nodes = signals.shape[1] if signals is not None else None if ids is None else len(ids)
    lists = [_pairs(found, nodes) for found in edge_lists]
    pairs = np.concatenate(lists)
    if nodes is None:  # so that memory is not sized by the largest id
        ids, numbers = np.unique(pairs, return_inverse=True)
        nodes, pairs = len(ids), numbers.reshape(-1, 2)
    if signals is None and not len(pairs):
        raise InputError(f"It has no edges and no signals. {_FORMS}")
    src, dst = np.ascontiguousarray(pairs.T, np.int32)
    bounds = consecutive_bounds(np.array([len(part) for part in lists]))
    bounds = np.repeat(bounds, count, axis=0) if fixed else bounds
    weights = None
    if weight_lists:
        weights = np.concatenate([_weights(*both) for both in zip(weight_lists, lists, strict=True)])

    remarks.notes.append(
        f"The graph is {'the same in every snapshot' if fixed else 'listed for each snapshot'}. Its edges "
        f"are directed, and {'weighted' if weight_lists else 'have no weights'}."
    )
    remarks.warnings += empty_warnings(bounds) + missing_warnings(signals)
    if ignored := list(dict.fromkeys([*document, *(key for period in periods for key in period)])):
        remarks.warnings.append(f"Ignored: the key(s) {quote_some(ignored)}.")
    return SnapshotSequence(
        name=name,
        src=src,
        dst=dst,
        weights=weights,
        bounds=bounds,
        nodes=nodes,
        symmetric=False,
        signals=signals,
        node_features=no_features(nodes),
        bipartite=len(src) > 0 and is_bipartite(src, dst, nodes),
        node_ids=ids,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )


def _is_period(key: str) -> bool:
    return key.isdecimal() and len(key) < 20


def _in_order(keyed: Any, where: str) -> list[Any]:
    """As text, '10' would come before '2'."""
    if isinstance(keyed, list):
        return keyed
    if not isinstance(keyed, dict) or not all(map(_is_period, keyed)):
        raise InputError(f"{where} must be an object whose keys are the periods '0', '1', …. Mend its keys.")
    numbered = {int(key): value for key, value in keyed.items()}
    if len(numbered) < len(keyed):
        raise InputError(f"Two keys in {where} spell the same period, as '1' and '01' do. Give each once.")
    for period in range(len(numbered)):
        if period not in numbered:
            raise InputError(
                f"Period {period} is missing from {where}, whose periods reach {max(numbered)}. "
                "Give every period from 0, even one without edges."
            )
    return [numbered[period] for period in range(len(numbered))]


def _take_each(periods: list[dict[str, Any]], key: str) -> list[_Found]:
    """Every period's value for a key, or none if no period has it."""
    lacking = [index for index, period in enumerate(periods) if key not in period]
    if len(lacking) == len(periods):
        return []
    if lacking:
        raise InputError(f"Period {lacking[0]} has no {key!r}, though others do. Give it in every period.")
    return [_Found(period.pop(key), f"Period {index}'s {key}") for index, period in enumerate(periods)]


def _take_mapped(mapping: dict[str, Any], key: str) -> list[_Found]:
    where = f"edge_mapping.{key}"
    values = _in_order(mapping.pop(key, []), where)
    return [_Found(value, f"{where}[{index}]") for index, value in enumerate(values)]


def _take_edges(
    document: dict[str, Any], periods: list[dict[str, Any]]
) -> tuple[list[_Found], list[_Found], bool]:
    """The lists of edges, their weights if any, and whether one list serves every period."""
    if "edge_mapping" in document:
        mapping = document.pop("edge_mapping")
        edges = _take_mapped(mapping, "edge_index") if isinstance(mapping, dict) else []
        if not edges:
            raise InputError("edge_mapping has no periods under 'edge_index'. List each one's edges there.")
        weights = _take_mapped(mapping, "edge_weight")
        if weights and len(weights) != len(edges):
            raise InputError(
                f"edge_mapping has edges for {len(edges):,} periods, but weights for {len(weights):,}. "
                "Give both for every period."
            )
        document.update({f"edge_mapping.{key}": None for key in mapping})
        return edges, weights, False
    if edges := _take_each(periods, "edges"):
        return edges, _take_each(periods, "weights"), False
    if "edges" not in document:
        raise InputError(f"This JSON lists no edges; its keys are [{quote_some(list(document))}]. {_FORMS}")
    weights = [_Found(document.pop("weights"), "weights")] if "weights" in document else []
    return [_Found(document.pop("edges"), "edges")], weights, True


def _take_signals(
    document: dict[str, Any], periods: list[dict[str, Any]], remarks: Remarks
) -> NDArray[np.float32] | None:
    for key in _SIGNAL_KEYS:
        if key in document:
            value = document.pop(key)
            signals = read_array(_in_order(value, key) if isinstance(value, dict) else value, key, gaps=True)
        elif found := _take_each(periods, key):
            rows = [read_array(*period, gaps=True) for period in found]
            common_shape([row.shape for row in rows], f"Period {{}}'s {key}")
            signals = np.stack(rows)
        else:
            continue
        if signals.ndim not in (2, 3) or not signals.size:
            raise InputError(
                f"The signals under {key!r} have the shape {list(signals.shape)}. "
                "Give them as [periods, nodes], or [periods, nodes, channels]."
            )
        remarks.notes.append(f"The signals to forecast are those under {key!r}.")
        return np.ascontiguousarray(np.atleast_3d(signals), np.float32)
    return None


def _check_periods(count: int, declared: Any, with_edges: int) -> None:
    if with_edges != count:
        raise InputError(
            f"There are signals for {count:,} periods, but edges for {with_edges:,}. "
            "Give both for every period, with [] where one has no edges."
        )
    if declared not in (count, str(count)):
        raise InputError(
            f"time_periods is {quote(declared)}, but there are {count:,} periods. "
            "Add any that are missing, or correct time_periods."
        )


def _node_ids(given: Any) -> np.ndarray:
    if isinstance(given, list) and all(isinstance(name, str | int) for name in given):
        return np.array(given, object)
    numbers: list[Any] = list(given.values()) if isinstance(given, dict) else [None]
    if not all(isinstance(number, int) for number in numbers) or sorted(numbers) != [*range(len(numbers))]:
        raise InputError("node_ids must give each node's name its own number, from 0 with no gaps. Mend it.")
    return np.array(sorted(given, key=given.get), object)


def _pairs(found: _Found, nodes: int | None) -> NDArray[np.int64]:
    pairs = read_array(*found)
    if pairs.size and pairs.shape[1:] != (2,):
        raise InputError(
            f"{found.where} has the shape {list(pairs.shape)}. List each edge as [source, destination]."
        )
    pairs = pairs.reshape(-1, 2)
    limit = MAX_NODES if nodes is None else nodes
    bad = np.argwhere((pairs < 0) | (pairs >= limit) | (pairs != np.floor(pairs)))
    if len(bad):
        row, end = bad[0]
        raise InputError(
            f"{found.where}[{row}] names node {pairs[row, end]:.15g}, but the nodes are the whole numbers "
            f"from 0 to {limit - 1:,}. Number them from 0, in the order of their signals."
        )
    return pairs.astype(np.int64)


def _weights(found: _Found, pairs: np.ndarray) -> NDArray[np.float32]:
    weights = read_array(*found)
    if weights.shape not in ((len(pairs),), (len(pairs), 1)):
        raise InputError(
            f"{found.where} has the shape {list(weights.shape)}, but there are {len(pairs):,} edges. "
            "Give one weight for each."
        )
    weights = weights.ravel()
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise InputError(
            f"{found.where}[{row}] is {weights[row]:g}, and a weight cannot be negative. Rescale the weights."
        )
    return weights.astype(np.float32)
