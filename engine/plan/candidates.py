"""The destinations that each event's source is scored against. The planners take them as given."""

from abc import ABC, abstractmethod

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import History, end_before
from engine.plan.jit import entry, inner
from engine.plan.random import EVALUATION_EPOCH, negative_choice
from engine.plan.team import run_in_team, teamwork

HARD, EASY = 15, 15
"""The negatives that only the pair history scores: the source's latest peers, and random destinations."""
_EVENTS_SEARCHED = 256


class Sampler(ABC):
    """An event's columns are its destinations, any negative's source, and then the unembedded ones."""

    count = 2
    """The destinations that are embedded: the true one, and then negatives."""
    own_source = False
    """Whether its one negative has a source of its own."""
    unembedded = 0
    rounds = 1
    """The steps that it takes to go through an event's negatives."""

    @property
    def columns(self) -> int:
        return self.count + self.own_source + self.unembedded

    @abstractmethod
    def sample(self, events: range, seed: int, epoch: int, round_: int = 0) -> np.ndarray:
        """[events, columns] nodes or NONE, as int32. An event's may depend on nothing but these arguments."""


class RandomNegatives(Sampler):
    """Uniform over the destinations. Training must not learn which of them only later events reach."""

    def __init__(self, dst: np.ndarray, training_events: int, negatives: int = 1) -> None:
        self._dst, self.count = np.require(dst, np.int32, ["C", "W"]), 1 + negatives
        is_reached = np.zeros(int(dst.max(initial=0)) + 1, bool)
        is_reached[dst[:training_events]] = True
        self.in_training = np.flatnonzero(is_reached).astype(np.int32)
        is_reached[dst[training_events:]] = True
        self.in_evaluation = np.flatnonzero(is_reached).astype(np.int32)

    def sample(self, events: range, seed: int, epoch: int, round_: int = 0) -> np.ndarray:
        """Evaluation's are the same under every seed, so that runs differ only in their models."""
        candidates = np.empty((len(events), self.count), np.int32)
        pool, seed = (self.in_evaluation, 0) if epoch == EVALUATION_EPOCH else (self.in_training, seed)
        _draw(candidates, self._dst, pool, events.start, seed, epoch)
        return candidates


class ListedCandidates(Sampler):
    """From the event `first` on, each has the next of these rows. An earlier one has only its destination."""

    def __init__(self, listed: np.ndarray, first: int, dst: np.ndarray) -> None:
        self._listed, self._first, self._dst, self.count = listed, first, dst, listed.shape[1]

    def sample(self, events: range, seed: int, epoch: int, round_: int = 0) -> np.ndarray:
        candidates, earlier = (
            np.full((len(events), self.count), NONE, np.int32),
            events[: max(0, self._first - events.start)],
        )
        candidates[: len(earlier), 0] = self._dst[earlier.start : earlier.stop]
        candidates[len(earlier) :] = self._listed[max(0, events.start - self._first) :][
            : len(events) - len(earlier)
        ]
        return candidates


class HardNegatives(Sampler):
    """In training it adds `HARD` and `EASY` negatives. A random one that is hard or true is left out."""

    unembedded = HARD + EASY

    def __init__(self, history: History, random: RandomNegatives, threads: int = 1) -> None:
        self._history, self._random, self.count, self._threads = history, random, random.count, threads
        self._in_pool = np.zeros(len(history.offsets), bool)
        self._in_pool[random.in_training] = True

    def sample(self, events: range, seed: int, epoch: int, round_: int = 0) -> np.ndarray:
        candidates = np.full((len(events), self.columns), NONE, np.int32)
        candidates[:, : self.count] = self._random.sample(events, seed, epoch)
        if epoch != EVALUATION_EPOCH:
            pool = self._random.in_training
            run_in_team(
                _add_hard,
                self._threads,
                candidates,
                self._history,
                pool,
                self._in_pool,
                events.start,
                seed,
                epoch,
            )
        return candidates


@entry(_nrt=False)
def _draw(out: np.ndarray, dst: np.ndarray, pool: np.ndarray, start: int, seed: int, epoch: int) -> None:
    for i in range(len(out)):
        out[i, 0] = dst[start + i]
        for negative in range(out.shape[1] - 1):
            out[i, 1 + negative] = pool[negative_choice(seed, epoch, start + i, negative, len(pool))]


@teamwork
def _add_hard(
    share: int,
    shares: int,
    out: np.ndarray,
    history: History,
    pool: np.ndarray,
    in_pool: np.ndarray,
    start: int,
    seed: int,
    epoch: int,
) -> None:
    for i in range(len(out) * share // shares, len(out) * (share + 1) // shares):
        source, true, hard, found = history.src[start + i], out[i, 0], out[i, -HARD - EASY : -EASY], 0
        low = history.offsets[source]
        high = end_before(history.events, low, history.offsets[source + 1], history.first_at_time[start + i])
        for listed in range(high - 1, max(low, high - _EVENTS_SEARCHED) - 1, -1):
            peer = history.peers[listed]
            if peer != true and in_pool[peer] and not _holds(hard[:found], peer):
                hard[found], found = peer, found + 1
                if found == HARD:
                    break
        for column in range(out.shape[1] - EASY, out.shape[1]):
            drawn = pool[negative_choice(seed, epoch, start + i, column, len(pool))]
            if drawn != true and not _holds(hard[:found], drawn):
                out[i, column] = drawn


@inner(forceinline=True)
def _holds(nodes: np.ndarray, node: int) -> bool:
    found = False
    for each in nodes:
        found |= each == node
    return found
