"""Which worker owns each node's rows."""

from typing import NamedTuple

import numpy as np

from engine.plan.jit import entry


class Owners(NamedTuple):
    worker: np.ndarray
    local: np.ndarray
    """Each node's position in its owner's shard."""

    @classmethod
    def of(cls, worker: np.ndarray) -> "Owners":
        order = np.argsort(worker, kind="stable")
        local = np.empty(len(worker), np.int32)
        local[order] = np.arange(len(worker)) - np.searchsorted(worker[order], worker[order])
        return cls(worker.astype(np.int32), local)

    def with_spares(self, nodes: np.ndarray) -> "Owners":
        """A node's owner holds its spare place too."""
        return Owners.of(np.concatenate([self.worker, self.worker[nodes]]))


def by_range(nodes: int, workers: int) -> Owners:
    return Owners.of(np.arange(nodes) * workers // nodes)


def by_modulo(nodes: int, workers: int) -> Owners:
    return Owners.of(np.arange(nodes) % workers)


def balanced(demand: np.ndarray) -> Owners:
    """Evens out what owners serve. demand[n, w] is how many of node n's rows worker w reads or writes.

    It has the aim of Sven's Re-FlexBiCut, but the algorithm is ours: nodes go, busiest first, each to the
    worker that serves least once it has that node. An owner's own demand crosses no wire, so among workers
    that serve alike, the node goes to the one that uses it most.
    """
    total = demand.sum(axis=1, dtype=np.int64)
    return Owners.of(_assign(np.ascontiguousarray(demand), total, np.argsort(-total, kind="stable")))


@entry()
def _assign(demand: np.ndarray, total: np.ndarray, order: np.ndarray) -> np.ndarray:
    workers = demand.shape[1]
    served, held = np.zeros(workers, np.int64), np.zeros(workers, np.int64)
    owner = np.empty(len(demand), np.int32)
    for node in order:
        # Nodes that the plan never asked for even out the shards' sizes.
        best = np.argmin(served + total[node] - demand[node]) if total[node] else np.argmin(held)
        owner[node] = best
        served[best] += total[node] - demand[node, best]
        held[best] += 1
    return owner
