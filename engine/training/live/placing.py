"""Where a graph stands to a model's state: after it, over a part of it, or apart from it."""

from typing import NamedTuple

import numpy as np

from engine.errors import InputError
from engine.graphs.chosen_split import spell_time
from engine.graphs.events import EventGraph
from engine.graphs.node_names import UNKNOWN, NodeNames
from engine.training.live.state import LiveState

_LARGEST_GAP = 30  # in spans of the history; half of the ratio of minutes to seconds
_OPENING_SHARE = 0.05
_OR_STANDALONE = "If it is another graph, with events of its own, pass --standalone."


class Numbers(NamedTuple):
    """A graph's nodes as the state has them, or would."""

    names: NodeNames
    """The state's, before the new ones are added."""
    of_nodes: np.ndarray
    new_ids: np.ndarray
    new_sides: np.ndarray


def number_nodes(state: LiveState, graph: EventGraph, one_id_space: bool) -> Numbers:
    """`one_id_space` is the user's word that an id is one node on whichever side it stands."""
    names, own = state.names, NodeNames.of(graph)
    sides = np.zeros(graph.nodes, np.int8) if own.sides is None else own.sides
    if not state.nodes:
        return Numbers(names, np.arange(graph.nodes, dtype=np.int32), own.ids, sides)
    are_apart = bool(state.facts.two_id_spaces or graph.two_id_spaces)
    if are_apart and (names.sides is None or own.sides is None):
        raise InputError(
            f"Only one of {graph.name} and the model's state has sources and destinations as different "
            f"nodes. Read it as the earlier events were, with --{'no-' * (names.sides is None)}bipartite."
        )
    if (
        names.sides is not None
        and not are_apart
        and (own.sides is None or _find(names, own, 1 - sides).max() >= 0)
    ):
        if not one_id_space:
            raise InputError(
                "No node of the model's state has been both a source and a destination, and with "
                f"{graph.name} one is. If equal ids on the two sides are different nodes, pass --bipartite; "
                "otherwise, --no-bipartite."
            )
        names = NodeNames(names.name, names.ids, None)
    numbers = _find(names, own, sides)
    is_new = numbers == UNKNOWN
    numbers[is_new] = np.arange(state.nodes, state.nodes + np.count_nonzero(is_new))
    return Numbers(names, numbers, own.ids[is_new], sides[is_new])


def _find(names: NodeNames, own: NodeNames, sides: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(sides), np.int32)
    for side in range(2):
        numbers[sides == side] = names.find(own.ids[sides == side], side)
    return numbers


def require_same_unit(state: LiveState, graph: EventGraph) -> None:
    """Of a graph that starts after the state. A day's file is too short to show its nodes' pace."""
    first, last = state.facts.first_time, state.last_time.item()
    if not graph.in_seconds and first < last and graph.times[0].item() - last > _LARGEST_GAP * (last - first):
        raise InputError(
            f"{graph.name} seems to have times in another unit: it starts at {graph.times[0]}, and the "
            f"model's run from {first} to {last}. Give it times in the model's unit. {_OR_STANDALONE}"
        )


def require_no_repeats(state: LiveState, graph: EventGraph, numbers: np.ndarray) -> None:
    """At the state's last time, only their order tells repeated events from new ones that are alike."""
    log = state.log
    old = slice(log["tie"].searchsorted(log["tie"][-1]), log.events)
    if not (new := int(graph.times.searchsorted(state.last_time, side="right"))):
        return
    ends = np.vstack([log["ends"][old], numbers[np.stack([graph.src[:new], graph.dst[:new]], axis=1)]])
    features = np.vstack([log["features"][old], np.asarray(graph.edge_features[:new])])
    _, codes = np.unique(np.hstack([ends, features.view(np.int32)]), axis=0, return_inverse=True)
    kept, given = codes[:-new], codes[-new:]
    overlaps = any(
        np.array_equal(kept[at:], given[: len(kept) - at]) for at in np.flatnonzero(kept == given[0])
    )
    if (
        overlaps
        or (np.bincount(kept, minlength=len(codes)) <= np.bincount(given, minlength=len(codes))).all()
    ):
        raise InputError(
            f"{graph.name} seems to repeat the last events of the model's state, at {_last(state)}, which "
            "would be counted twice. Leave those rows out; or, if they happened again, pass --all-new."
        )


def require_apart(state: LiveState, graph: EventGraph, last_in_training: float) -> None:
    """Of a graph that starts within the state's times. Only another one altogether may be replayed."""
    log, first, span = state.log, graph.times[0], state.last_time - state.facts.first_time
    own = NodeNames.of(graph).ids
    src, dst = (state.names.find(own, side)[ends] for side, ends in enumerate((graph.src, graph.dst)))
    within = slice(log["time"].searchsorted(first, side="right"), log["time"].searchsorted(graph.times[-1]))
    kept = np.column_stack([graph.times.searchsorted(log["time"][within]), log["ends"][within]])
    given = np.column_stack([graph.times.searchsorted(graph.times), src, dst])
    _, codes = np.unique(np.vstack([kept, given]), axis=0, return_inverse=True)
    is_exact = graph.times[kept[:, 0]] == log["time"][within]
    repeats = 2 * np.count_nonzero(np.isin(codes[: len(kept)], codes[len(kept) :]) & is_exact) > len(kept)
    shares_nodes = np.mean((src != UNKNOWN) | (dst != UNKNOWN)) > 0.5
    is_past_the_start = first - state.facts.first_time > _OPENING_SHARE * span
    if repeats or first >= last_in_training or (shares_nodes and is_past_the_start):
        early = f"{int(graph.times.searchsorted(state.last_time)):,} of its events"
        cause = (
            "repeats a part of the model's history" if repeats else "has events that are late, or repeated"
        )
        raise InputError(
            f"{graph.name} {cause}: {early} are before the state's last, at {_last(state)}. Give only the "
            f"events since then, or else the whole history from its first event. {_OR_STANDALONE}"
        )


def _last(state: LiveState) -> str:
    return spell_time(state.last_time, state.facts.in_seconds)
