"""Each source's likeliest next destinations, by scoring it against all of them."""

from typing import Any

import numpy as np

from engine.plan.buffer import NONE
from engine.training.live.passes import Passes
from engine.training.live.state import LiveState
from engine.util.columns import distinct
from engine.util.progress import Progress

_PAIRS_AT_ONCE, _CANDIDATES_AN_EVENT = 2**22, 256


def recommend(
    passes: Passes,
    state: LiveState,
    sources: np.ndarray,
    pool: np.ndarray,
    top: int,
    exclude_seen: bool,
    time: Any,
    progress: Progress,
) -> list[np.ndarray]:
    """Each answer's position in `sources`, its rank from 1, its destination and its logit."""
    pieces = -(-len(pool) // _CANDIDATES_AN_EVENT)
    padded = np.pad(pool, (0, -len(pool) % pieces), constant_values=NONE).reshape(pieces, -1)
    size, found = max(1, _PAIRS_AT_ONCE // len(pool)), [[np.empty(0, np.int64)] * 4]
    for first in range(0, len(sources), size):
        progress(first / len(sources), "Ranking")
        own, again = np.unique(sources[first : first + size], return_inverse=True)
        # A batch's events then share their candidates, whose rows are updated once.
        logits = passes.score_next(np.tile(own, pieces), padded.repeat(len(own), axis=0), time)
        logits = np.hstack(np.split(logits, pieces))[:, : len(pool)]
        logits[own[:, None] == pool] = -np.inf
        if exclude_seen:
            ends = state.log["ends"][distinct(state.log.last_of_pairs(own, pool, state.log.events))]
            src, dst = ends[np.isin(ends[:, 0], own)].T
            logits[own.searchsorted(src), pool.searchsorted(dst)] = -np.inf
        best = np.argsort(-logits, axis=1, kind="stable")[:, :top]
        best, logits = best[again], np.take_along_axis(logits, best, axis=1)[again]
        at, rank = np.nonzero(logits > -np.inf)
        found.append([first + at, 1 + rank, pool[best[at, rank]], logits[at, rank]])
    return list(map(np.concatenate, zip(*found, strict=True)))
