import numpy as np
import pytest

from engine.plan import partition


def served(demand, owners):
    remote = demand.sum(axis=1) - demand[np.arange(len(demand)), owners.worker]
    return np.bincount(owners.worker, remote, demand.shape[1])


@pytest.mark.parametrize("workers", [2, 5, 8])
def test_balanced_evens_out_skewed_demand_and_keeps_rows_near_their_users(workers):
    random = np.random.default_rng(0)
    demand = random.poisson(300 / np.arange(1, 3001)[:, None] ** 0.8, (3000, workers)).astype(np.int32)
    by_range, by_modulo = partition.by_range(3000, workers), partition.by_modulo(3000, workers)
    balanced = partition.balanced(demand)
    assert served(demand, balanced).max() < 1.002 * served(demand, balanced).mean()
    assert served(demand, balanced).max() < served(demand, by_modulo).max() < served(demand, by_range).max()
    for owners in (by_range, by_modulo, balanced):
        sizes = np.bincount(owners.worker)
        assert sizes.max() < 1.1 * sizes.min()
        assert sorted(zip(*owners, strict=True)) == [(w, i) for w in range(workers) for i in range(sizes[w])]
