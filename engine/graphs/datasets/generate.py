"""Seeded graphs of any size, with structure that a temporal link model can learn.

A seed gives the same graph for ever: `RandomState` is the one NumPy stream that is frozen, and the
arithmetic here avoids `pow`, `log` and `exp`, whose last bit differs between machines.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import RandomState

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.numbering import is_bipartite, number_nodes
from engine.graphs.options import KINDS, GenerateOptions
from engine.util.options import unknown

Endpoints = tuple[np.ndarray, np.ndarray]

_EVENTS_A_NODE = 20
_MEAN_GAP_SECONDS = 30
_BURST_EVENTS = 60
_COMMUNITY_SIZE = 50
_FAVOURITES = 4
_AT_ONCE = 1 << 16


def generate_graph(
    kind: str = "communities",
    *,
    events: int = GenerateOptions.events,
    nodes: int | None = None,
    edge_features: int = 0,
    seed: int = 0,
) -> EventGraph:
    """Make a graph of one kind: communities, repeats, hubs, drift or uniform.

    There is one node for every 20 events, unless `nodes` says otherwise.
    """
    if kind not in KINDS:
        raise unknown("kind of graph", kind, KINDS)
    size = GenerateOptions(events=events, nodes=nodes, edge_features=edge_features, seed=seed)
    try:
        return _generate(kind, size)
    except MemoryError:
        raise InputError(
            f"A graph of {events:,} events does not fit in memory. "
            "Lower --events, --nodes or --edge-features."
        ) from None


def _generate(kind: str, size: GenerateOptions) -> EventGraph:
    random = RandomState(size.seed)
    wanted = size.nodes or max(2, size.events // _EVENTS_A_NODE)
    codes = min(wanted, 2 * size.events)
    src, dst = _ENDPOINTS[kind](random, size.events, codes)
    times = random.randint(0, 2 * _MEAN_GAP_SECONDS + 1, size.events, np.int64)
    np.cumsum(times, out=times)
    features = np.zeros((size.events, 0), np.float32)
    if size.edge_features:
        topics = np.zeros_like(dst) if kind == "uniform" else dst % _community_count(codes)
        features = _features(random, topics, size.edge_features)
    src, dst, used = number_nodes(src, dst, codes)
    nodes = len(used)
    shortfall = f"{size.events:,} events reach only {nodes:,} of the {wanted:,} nodes."
    return EventGraph(
        name=kind,
        src=src,
        dst=dst,
        times=times,
        nodes=nodes,
        edge_features=features,
        node_features=np.zeros((nodes, 0), np.float32),
        bipartite=is_bipartite(src, dst, nodes),
        notes=(f"Generated as {kind}, with seed {size.seed}.",),
        warnings=(shortfall,) if nodes < wanted else (),
    )


def _communities(random: RandomState, events: int, nodes: int) -> Endpoints:
    """Conversations, 95% of them within a community. A node's community is its id modulo their count."""
    count = _community_count(nodes)
    src = _popular(random, events, nodes, skew=2)
    community = np.where(random.random_sample(events) < 0.95, src % count, _any(random, events, count))
    dst = community + count * _popular(random, events, nodes // count, skew=2)
    opener = _bursts(random, events, share=0.55)
    src, dst = src[opener], dst[opener]
    reply = random.random_sample(events) < 0.5
    return _one_id_space(np.where(reply, dst, src), np.where(reply, src, dst), nodes)


def _repeats(random: RandomState, events: int, nodes: int) -> Endpoints:
    """Users who visit in sittings, and go back to one of a few favourite items 90% of the time."""
    items = max(1, nodes // 3)
    users = nodes - items
    favourites = _popular(random, users * _FAVOURITES, items, skew=2).reshape(users, _FAVOURITES)
    user = _popular(random, events, users, skew=2)[_bursts(random, events, share=0.7)]
    favourite = favourites[user, _popular(random, events, _FAVOURITES, skew=3)]
    item = np.where(random.random_sample(events) < 0.9, favourite, _any(random, events, items))
    return _covering(user, users), users + _covering(item, items)


def _hubs(random: RandomState, events: int, nodes: int) -> Endpoints:
    """A few destinations draw most events."""
    src = _any(random, events, nodes)[_bursts(random, events, share=0.6)]
    return _one_id_space(src, _popular(random, events, nodes, skew=6), nodes)


def _drift(random: RandomState, events: int, nodes: int) -> Endpoints:
    """A tenth of the nodes are active at a time, and that window slides over all of them."""
    window = max(2, nodes // 10)
    start = np.arange(events, dtype=np.int64) * (nodes - window + 1) // events
    return _one_id_space(start + _any(random, events, window), start + _any(random, events, window), nodes)


def _uniform(random: RandomState, events: int, nodes: int) -> Endpoints:
    """Nothing to learn: a model that scores well here is cheating."""
    return _one_id_space(_any(random, events, nodes), _any(random, events, nodes), nodes)


_ENDPOINTS: dict[str, Callable[[RandomState, int, int], Endpoints]] = {
    "communities": _communities,
    "repeats": _repeats,
    "hubs": _hubs,
    "drift": _drift,
    "uniform": _uniform,
}


def _community_count(nodes: int) -> int:
    return max(2, nodes // _COMMUNITY_SIZE)


def _parts(count: int) -> Iterator[slice]:
    """Drawing in parts takes the same numbers from the stream, and keeps temporary arrays in the cache."""
    return (slice(first, min(first + _AT_ONCE, count)) for first in range(0, count, _AT_ONCE))


def _draw(count: int, kind: type, draw: Callable[[int], np.ndarray]) -> np.ndarray:
    out: np.ndarray = np.empty(count, kind)
    for part in _parts(count):
        out[part] = draw(part.stop - part.start)
    return out


def _any(random: RandomState, draws: int, count: int) -> np.ndarray:
    return _draw(draws, np.int32, lambda size: random.randint(0, count, size, np.int64))


def _popular(random: RandomState, draws: int, count: int, skew: int) -> np.ndarray:
    """Draws from [0, count) by a power law: rank r comes in proportion to r^(1/skew − 1)."""

    def draw(size: int) -> np.ndarray:
        uniform = random.random_sample(size)
        scaled = uniform * count
        for _ in range(skew - 1):
            scaled *= uniform
        return scaled

    return _draw(draws, np.int32, draw)


def _bursts(random: RandomState, events: int, share: float) -> np.ndarray:
    """The event that opened each event's burst, when `share` of the events follow up a recent one."""
    follows, opener = (
        _draw(events, bool, lambda size: random.random_sample(size) < share),
        np.empty(events, np.int32),
    )
    for part in _parts(events):
        back = follows[part] * (1 + _popular(random, part.stop - part.start, _BURST_EVENTS, skew=2))
        opener[part] = np.maximum(np.arange(part.start, part.stop) - back, 0)
        while not np.array_equal(earlier := opener.take(opener[part]), opener[part]):  # it halves every chain
            opener[part] = earlier
    return opener


def _one_id_space(src: np.ndarray, dst: np.ndarray, nodes: int) -> Endpoints:
    """Remove self-loops, and give every node an event."""
    endpoints, loops = np.column_stack([src, dst]), np.flatnonzero(src == dst)
    endpoints[loops, 1] = (dst[loops] + 1) % nodes
    _covering(endpoints.ravel(), nodes)
    return endpoints[:, 0], endpoints[:, 1]


def _covering(draws: np.ndarray, count: int) -> np.ndarray:
    """Put values of [0, count) that were never drawn in place of repeated ones, evenly over time."""
    last, unseen = np.full(count, -1), count
    for part in reversed(list(_parts(len(draws)))):
        new = np.flatnonzero(last.take(draws[part]) < 0)
        np.maximum.at(last, draws[part][new], part.start + new)
        if not (unseen := unseen - int((last.take(draws[part][new]) == part.start + new).sum())):
            return draws
    repeated = np.ones(len(draws), bool)
    repeated[last[last >= 0]] = False
    spare = np.flatnonzero(repeated)
    absent = np.flatnonzero(last < 0)[: len(spare)]
    if len(absent):
        draws[spare[np.arange(len(absent)) * len(spare) // len(absent)]] = absent
    return draws


def _features(random: RandomState, topics: np.ndarray, width: int) -> np.ndarray:
    """Each topic's signature plus noise, in steps of 0.5 so that files compress well."""
    signatures = 2 * random.randint(-1, 2, (int(topics.max()) + 1, width), np.int8)
    halves = signatures[topics] + random.randint(-1, 2, (len(topics), width), np.int8)
    return np.multiply(halves, 0.5, dtype=np.float32)
