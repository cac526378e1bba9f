"""The few lengths to which replay pads the workers' messages.

It is compiled, since NumPy's calls on so few numbers would take a quarter of the routes' time.
"""

import numpy as np

from engine.plan.jit import entry, inner

_LEAST_STEP, _STEPS_AN_OCTAVE = 4, 32
_MOST_WASTE = 1.25  # over what a plan buffer needs, to share an earlier one's captured graph
_MINE, _THEIRS, _OWN = range(3)


def least_capacities(counts: np.ndarray, chunks: int) -> np.ndarray:
    """[`read`, `relay` and `write`; worker], for one worker's transfers by [earliest route, route, worker].

    A read may travel early, so a run of routes need only hold those that can travel in no other.
    """
    least, due = np.zeros((3, counts.shape[2]), np.int64), np.zeros(counts.shape[1:], np.int64)
    _find_least(least, due, counts, chunks)
    return least


@entry(_nrt=False)
def _find_least(least: np.ndarray, due: np.ndarray, counts: np.ndarray, chunks: int) -> None:
    for peer in range(counts.shape[2]):
        for first in range(len(counts) - 1, -1, -1):
            stage, rows, routes = first % (chunks + 2) + 1 - chunks, 0, 0
            if stage > 0:
                least[stage, peer] = max(least[stage, peer], counts[first, first, peer])
            for last in range(first, len(counts)):
                if last % (chunks + 2) < chunks:
                    due[last, peer] += counts[first, last, peer]
                    rows, routes = rows + due[last, peer], routes + 1
                    least[0, peer] = max(least[0, peer], -(-rows // routes))


class Capacities:
    """Each new one costs a capture. So an earlier one grows to fit, unless that would waste too much."""

    def __init__(self, workers: int) -> None:
        self._known = np.zeros((1, 3, 3, workers), np.int64)  # the last is the one being tried

    def choose(self, needed: np.ndarray) -> np.ndarray:
        """[stage, the worker whose plan it is, the other].

        A length for each pair would seldom recur. So each worker has one for its own plan's messages, one for
        those that others' plans ask of it, and one for what stays with it.
        """
        if _choose(chosen := np.empty_like(needed), self._known, needed) == len(self._known) - 1:
            self._known = np.concatenate([self._known, self._known[-1:]])
        return chosen


@entry(_nrt=False)
def _choose(out: np.ndarray, known: np.ndarray, needed: np.ndarray) -> int:
    tried = known[-1]
    for at in range(tried.size):
        tried.flat[at] = _LEAST_STEP
    for stage, mine, other in np.ndindex(needed.shape):
        rows = _round_up(needed[stage, mine, other])
        if mine == other:
            tried[_OWN, stage, mine] = rows
        else:
            tried[_MINE, stage, mine] = max(tried[_MINE, stage, mine], rows)
            tried[_THEIRS, stage, other] = max(tried[_THEIRS, stage, other], rows)
    nearest = _grow_nearest(known)
    lengths = known[nearest]
    for stage, mine, other in np.ndindex(needed.shape):
        crossing = min(lengths[_MINE, stage, mine], lengths[_THEIRS, stage, other])
        out[stage, mine, other] = lengths[_OWN, stage, mine] if mine == other else crossing
    return nearest


@inner()
def _round_up(rows: int) -> int:
    step = _LEAST_STEP
    while 2 * step * _STEPS_AN_OCTAVE <= rows:
        step *= 2
    return max(1, -(-rows // step)) * step


@inner()
def _grow_nearest(known: np.ndarray) -> int:
    """Make the earlier one that needs least growth hold the last, and give its place; or else the last's."""
    tried, nearest, least_growth = known[-1], len(known) - 1, np.inf
    for earlier in range(len(known) - 1):
        before, wanted, after = 0, 0, 0
        for at in range(tried.size):
            had, needs = known[earlier].flat[at], tried.flat[at]
            before, wanted, after = before + had, wanted + needs, after + max(had, needs)
        if after <= _MOST_WASTE * min(before, wanted) and after - before < least_growth:
            nearest, least_growth = earlier, after - before
    for at in range(tried.size):
        known[nearest].flat[at] = max(known[nearest].flat[at], tried.flat[at])
    return nearest
