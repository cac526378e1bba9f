"""The few lengths to which replay pads the workers' messages."""

import numpy as np

_LEAST_STEP, _STEPS_AN_OCTAVE = 4, 32
_MOST_WASTE = 1.25  # over what a plan buffer needs, to share an earlier one's captured graph


def least_capacities(counts: np.ndarray, chunks: int) -> np.ndarray:
    """[`read`, `relay` and `write`; worker], for one worker's transfers by [earliest route, route, worker].

    A read may travel early, so a run of routes need only hold those that can travel in no other.
    """
    route = np.arange(len(counts)) % (chunks + 2)
    reading, due = route < chunks, counts.sum(axis=0)
    before: np.ndarray = np.cumsum(reading) - reading
    within = (counts * reading[:, None])[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)  # [first route, last, …]
    reads = np.maximum(1, (before + reading)[None] - before[:, None])
    least_read = (-(-within // reads[..., None])).max(axis=(0, 1))
    return np.stack([least_read, *(due[route == stage].max(axis=0) for stage in (chunks, chunks + 1))])


class Capacities:
    """Each new one costs a capture. So an earlier one grows to fit, unless that would waste too much."""

    def __init__(self) -> None:
        self._known: list[np.ndarray] = []

    def choose(self, needed: np.ndarray) -> np.ndarray:
        """[stage, the worker whose plan it is, the other].

        A length for each pair would seldom recur. So each worker has one for its own plan's messages, one for
        those that others' plans ask of it, and one for what stays with it.
        """
        stays = np.eye(needed.shape[1], dtype=bool)
        crossing = needed * ~stays
        mine, theirs, own = self._fit(
            np.stack([crossing.max(axis=2), crossing.max(axis=1), needed[:, stays]])
        )
        return np.where(stays, own[:, None], np.minimum(mine[:, :, None], theirs[:, None]))

    def _fit(self, needed: np.ndarray) -> np.ndarray:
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
