"""TPNet's random projections of temporal walks (Lu et al., 2024).

They need no weights, so they are planned. Hˡ of a node sums H⁰ of the far end of each walk of l steps that
leads back in time from it, faded by the ages of the walk's events.
"""

from typing import Self

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import History
from engine.plan.jit import entry, inner
from engine.plan.random import mix
from engine.util.resources import require_free_memory

LENGTHS, WIDTH = 4, 128
_NEGLIGIBLE = 1e-12  # or products would soon be subnormal, which a CPU takes far longer over


class Walks:
    """They follow the events in order, and start again whenever an earlier batch is asked for."""

    def __init__(
        self, history: History, decay_time: float, table: np.ndarray, as_of: np.ndarray, seen: int
    ) -> None:
        """`table` has the walks over the events before `seen`, each node's as of its own time."""
        self._history, self._rate, self.table, self.as_of, self._seen = (
            history,
            1 / decay_time,
            table,
            as_of,
            seen,
        )

    @classmethod
    def of(cls, history: History, decay_time: float, seed: int) -> Self:
        nodes = len(history.offsets) - 1
        require_free_memory(4 * nodes * LENGTHS * WIDTH, "the nodes' walks")
        start_walks(table := np.zeros((nodes, LENGTHS, WIDTH), np.float32), 0, seed)
        return cls(history, decay_time, table, np.zeros(nodes), 0)

    def advance(self, seen: int) -> None:
        """To the events before that one, which begins a time."""
        if seen < self._seen:
            self.table[:, 1:], self.as_of[:], self._seen = 0, 0, 0
        _advance(self._history, self.table, self.as_of, self._rate, self._seen, seen)
        self._seen = seen

    def fill(self, out: np.ndarray, nodes: np.ndarray, seen: int) -> None:
        """The nodes' walks over the events before `seen`, as of the last of those."""
        self.advance(seen)
        _copy(out, self.table, self.as_of, self._rate, nodes, self._history.elapsed[max(0, seen - 1)])


@entry(_nrt=False)
def start_walks(table: np.ndarray, first: int, seed: int) -> None:
    """H⁰ of the nodes from `first` on, by Box and Muller's method. A node's depends on no other's."""
    for node in range(len(table)):
        key = mix(mix(np.uint64(1), seed), first + node)
        for i in range(WIDTH):
            bits = mix(key, i)
            radius, turn = (
                (np.float64(bits >> np.uint64(32)) + 1) / 2**32,
                np.float64(np.uint32(bits)) / 2**32,
            )
            table[node, 0, i] = np.sqrt(-2 * np.log(radius) / WIDTH) * np.cos(2 * np.pi * turn)


@entry(_nrt=False)
def _advance(
    history: History, table: np.ndarray, as_of: np.ndarray, rate: float, first: int, stop: int
) -> None:
    while first < stop:
        last, now = first, history.elapsed[first]
        while last < stop and history.first_at_time[last] == first:
            for node in (history.src[last], history.dst[last]):
                _fade(table[node], table[node], rate * (now - as_of[node]))
                as_of[node] = now
            last += 1
        # The longest first, so that no walk has two steps of one time.
        for length in range(LENGTHS - 1, 0, -1):
            for event in range(first, last):
                source, destination = table[history.src[event]], table[history.dst[event]]
                for i in range(WIDTH):
                    source[length, i] += destination[length - 1, i]
                for i in range(WIDTH):
                    destination[length, i] += source[length - 1, i]
        first = last


@entry(_nrt=False)
def _copy(
    out: np.ndarray, table: np.ndarray, as_of: np.ndarray, rate: float, nodes: np.ndarray, now: float
) -> None:
    for row, node in enumerate(nodes):
        if node == NONE:
            out[row] = 0
        else:
            _fade(out[row], table[node], rate * (now - as_of[node]))


@inner()
def _fade(out: np.ndarray, walks: np.ndarray, age: float) -> None:
    fade, factor = np.exp(-age), 1.0
    for length in range(LENGTHS):
        kept = np.float32(factor if factor > _NEGLIGIBLE else 0)
        for i in range(WIDTH):
            out[length, i] = walks[length, i] * kept
        factor *= fade
