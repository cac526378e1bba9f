"""The many negatives among which an event is ranked, as in TGB (Huang et al., 2023), a round at a time."""

from abc import abstractmethod

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.candidates import RandomNegatives, Sampler
from engine.plan.history import History, end_before
from engine.plan.jit import entry
from engine.plan.random import permute

FIRST_RANKED = 2
"""Before this column stand the true destination and, in the first round alone, AP's one random negative."""


class Ranking(Sampler):
    def __init__(self, random: RandomNegatives, negatives: int, most_a_round: int) -> None:
        """`negatives` are the most that any event has. How they are cut into rounds changes no rank."""
        self._random, self.rounds = random, max(1, -(-negatives // most_a_round))
        self._a_round = max(1, -(-negatives // self.rounds))
        self.count = FIRST_RANKED + self._a_round

    def sample(self, events: range, seed: int, epoch: int, round_: int = 0) -> np.ndarray:
        candidates = np.full((len(events), self.count), NONE, np.int32)
        kept = 1 if round_ else FIRST_RANKED
        candidates[:, :kept] = self._random.sample(events, seed, epoch)[:, :kept]
        self._fill(candidates, events, round_ * self._a_round)
        return candidates

    @abstractmethod
    def _fill(self, candidates: np.ndarray, events: range, first: int) -> None:
        """The ranked columns, with each event's negatives from its `first` on."""


class DrawnRanking(Ranking):
    """So many distinct destinations, or all, less those that the source does reach at that time."""

    def __init__(
        self,
        history: History,
        random: RandomNegatives,
        events: range,
        negatives: int | None,
        most_a_round: int,
    ) -> None:
        pool, part = random.in_evaluation, slice(events.start, events.stop)
        self._negatives, self._first = min(negatives or len(pool), len(pool) - 1), events.start
        super().__init__(random, self._negatives, most_a_round)
        _, self._group = np.unique(
            moments(history.first_at_time[part], history.src[part]), return_inverse=True
        )
        true = np.unique(self._group.astype(np.int64) << 32 | pool.searchsorted(history.dst[part]))
        self._starts = np.searchsorted(true >> 32, np.arange(self._group.max() + 2))
        # Before each true destination of a group, the number of negatives in the pool.
        self._skips = (true & 0xFFFFFFFF) - (np.arange(len(true)) - self._starts[true >> 32])

    def _fill(self, candidates: np.ndarray, events: range, first: int) -> None:
        groups = self._group[events.start - self._first : events.stop - self._first]
        pool = self._random.in_evaluation
        _draw(candidates, pool, groups, self._starts, self._skips, events.start, first, self._negatives)


class ListedRanking(Ranking):
    """Event e's negatives are listed[low[e]:high[e]], with e counted from `first`."""

    def __init__(
        self,
        random: RandomNegatives,
        listed: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        first: int,
        most_a_round: int,
    ) -> None:
        super().__init__(random, int((high - low).max()), most_a_round)
        self._listed, self._low, self._high, self._first = listed, low, high, first

    def _fill(self, candidates: np.ndarray, events: range, first: int) -> None:
        part = slice(events.start - self._first, events.stop - self._first)
        places = self._low[part, None] + first + np.arange(self._a_round)
        listed = self._listed.take(places, mode="clip")
        candidates[:, FIRST_RANKED:] = np.where(places < self._high[part, None], listed, NONE)


def moments(first_at_time: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """One key for each source at each time."""
    return first_at_time.astype(np.int64) << 32 | sources


@entry(_nrt=False)
def _draw(
    out: np.ndarray,
    pool: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
    skips: np.ndarray,
    start: int,
    first: int,
    negatives: int,
) -> None:
    for i in range(len(out)):
        low, high = starts[groups[i]], starts[groups[i] + 1]
        size = len(pool) - (high - low)
        for number in range(first, min(first + out.shape[1] - FIRST_RANKED, negatives, size)):
            # Taken in order, all of them give a batch the same few nodes in each round.
            drawn = number if negatives >= size else permute(number, size, start + i)
            out[i, FIRST_RANKED + number - first] = pool[
                drawn + end_before(skips, low, high, drawn + 1) - low
            ]
