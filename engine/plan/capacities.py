"""The few lengths to which replay pads the workers' messages, one for each stage and sender."""

import numpy as np

_LEAST_STEP, _STEPS_AN_OCTAVE = 4, 32
_MOST_WASTE = 1.25  # over what a plan buffer needs, to share an earlier one's captured graph


def least_capacities(counts: np.ndarray, chunks: int, rank: int) -> np.ndarray:
    """[`read`, `relay` and `write`; sender], for one worker's transfers by [earliest route, route, worker].

    A read may travel early, so a run of routes need only hold those that can travel in no other.
    """
    route = np.arange(len(counts)) % (chunks + 2)
    reading, due = route < chunks, counts.sum(axis=0)
    before: np.ndarray = np.cumsum(reading) - reading
    within = (counts * reading[:, None])[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)  # [first route, last, …]
    reads = np.maximum(1, (before + reading)[None] - before[:, None])
    written = due[route == chunks + 1].max() * (np.arange(counts.shape[2]) == rank)
    return np.stack(
        [(-(-within // reads[..., None])).max(axis=(0, 1)), due[route == chunks].max(axis=0), written]
    )


class Capacities:
    """Each new one costs a capture. So an earlier one grows to fit, unless that would waste too much."""

    def __init__(self) -> None:
        self._known: list[np.ndarray] = []

    def choose(self, needed: np.ndarray) -> np.ndarray:
        step = np.maximum(_LEAST_STEP, 2 ** np.frexp(needed)[1] // (2 * _STEPS_AN_OCTAVE))
        rounded = np.maximum(1, -(-needed // step)) * step
        affordable = [
            known
            for known in self._known
            if np.maximum(known, rounded).sum() <= _MOST_WASTE * min(known.sum(), rounded.sum())
        ]
        if not affordable:
            self._known.append(rounded)
            return rounded
        nearest = min(affordable, key=lambda known: (np.maximum(known, rounded) - known).sum())
        return np.maximum(nearest, rounded, out=nearest)
