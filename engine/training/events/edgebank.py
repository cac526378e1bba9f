"""EdgeBank (Poursafaei et al., 2022): a link is predicted if it has occurred before."""

import numpy as np
import torch

from engine.plan.buffer import NONE
from engine.plan.candidates import Sampler
from engine.plan.historical import PROTOCOL_BATCH
from engine.plan.jit import entry
from engine.plan.pairs import PairIndex, pair_before
from engine.plan.random import EVALUATION_EPOCH
from engine.plan.ranking import Ranking
from engine.training.events.dataset import Dataset
from engine.training.events.scoring import rank_round


def score_edgebank(dataset: Dataset, known: Dataset, sampler: Sampler) -> list[np.ndarray]:
    """On the test part, as a model's results. It remembers the events of `known`, a batch at a time."""
    results = []
    for start in dataset.test[::PROTOCOL_BATCH]:
        events = range(start, min(start + PROTOCOL_BATCH, dataset.test.stop))
        before = known.graph.times.searchsorted(dataset.graph.times[start])
        rounds = []
        for round_ in range(sampler.rounds):
            candidates = sampler.sample(events, 0, EVALUATION_EPOCH, round_)
            seen = np.zeros((sampler.count, len(events)), np.float32)
            _mark_seen(seen, known.pairs, dataset.history.src[start:], candidates, before)
            if isinstance(sampler, Ranking):
                seen = rank_round(torch.from_numpy(seen), torch.from_numpy(candidates.T != NONE)).numpy()
            rounds.append(seen)
        results.append(np.sum(rounds, axis=0))
    return results


@entry(_nrt=False)
def _mark_seen(
    seen: np.ndarray, pairs: PairIndex, src: np.ndarray, candidates: np.ndarray, before: int
) -> None:
    own_source = candidates.shape[1] > len(seen)
    for i in range(len(candidates)):
        for k in range(len(seen)):
            source = candidates[i, -1] if k and own_source else src[i]
            low, high = pair_before(pairs, source, candidates[i, k], before)
            seen[k, i] = high > low
