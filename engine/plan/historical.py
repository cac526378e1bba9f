"""Historical and inductive negatives (Poursafaei et al., 2022): pairs that did occur, but do not now."""

import numpy as np

from engine.plan.candidates import Sampler
from engine.plan.history import History
from engine.plan.jit import entry, inner
from engine.plan.pairs import PairIndex, pair_before
from engine.plan.random import EVALUATION_EPOCH, negative_choice, permute

PROTOCOL_BATCH = 200
"""The batch of the published protocols. It holds whatever a run's own, so that runs answer one question."""
_TRIES = 32


class HistoricalNegatives(Sampler):
    """Both ends are replaced, by a pair that was seen before the batch and is absent from it.

    With `inductive`, that pair was not seen before its part began. Random pairs make up any shortfall.
    """

    own_source = True

    def __init__(self, history: History, pairs: PairIndex, parts: tuple[range, ...], inductive: bool) -> None:
        self._dst, self._first = history.dst, parts[0].start
        self._pairs = np.empty((parts[-1].stop - self._first, 2), np.int32)
        firsts = np.sort(pairs.first_events())
        pools = tuple(
            np.flatnonzero(np.bincount(ends)).astype(np.int32) for ends in (history.src, history.dst)
        )
        for part in parts:
            known = firsts[firsts.searchsorted(part.start) if inductive else 0 :]
            for start in part[::PROTOCOL_BATCH]:
                stop = min(start + PROTOCOL_BATCH, part.stop)
                since = history.first_at_time[start]
                until = history.first_at_time.searchsorted(history.first_at_time[stop - 1], side="right")
                out = self._pairs[start - self._first : stop - self._first]
                _choose(out, history, pairs, known[: known.searchsorted(since)], *pools, start, since, until)

    def sample(self, events: range, seed: int, epoch: int, round_: int = 0) -> np.ndarray:
        pairs = self._pairs[events.start - self._first : events.stop - self._first]
        return np.column_stack([self._dst[events.start : events.stop], pairs])


@entry(_nrt=False)
def _choose(
    out: np.ndarray,
    history: History,
    pairs: PairIndex,
    known: np.ndarray,
    sources: np.ndarray,
    destinations: np.ndarray,
    start: int,
    since: int,
    until: int,
) -> None:
    """A destination and a source for each event. The batch's times hold events `since` to `until`."""
    found = 0
    for position in range(len(known)):
        event = known[permute(position, len(known), start)]
        if not _occurs(pairs, history.src[event], history.dst[event], since, until):
            out[found, 0], out[found, 1] = history.dst[event], history.src[event]
            found += 1
            if found == len(out):
                return
    for i in range(found, len(out)):
        for attempt in range(_TRIES):  # in a tiny graph, every pair may occur
            draw = (0, EVALUATION_EPOCH, start + i)
            out[i, 0] = destinations[negative_choice(*draw, 2 * attempt, len(destinations))]
            out[i, 1] = sources[negative_choice(*draw, 2 * attempt + 1, len(sources))]
            if not _occurs(pairs, out[i, 1], out[i, 0], since, until):
                break


@inner()
def _occurs(pairs: PairIndex, source: int, destination: int, since: int, until: int) -> bool:
    low, high = pair_before(pairs, source, destination, until)
    return high > low and pairs.events[high - 1] >= since
