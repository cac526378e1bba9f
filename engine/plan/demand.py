"""How many of each node's rows a worker would send for or send back, whoever owned them."""

import numpy as np

from engine.plan.partition import by_modulo
from engine.plan.planner import Needs, Planner
from engine.plan.routes import Peers, Router
from engine.plan.transfers import ROUTE, THERE

_SAMPLED_BUFFERS = 64


def count_demand(
    planner: Planner, needs: Needs, nodes: int, peers: Peers, caches: bool, events: range
) -> np.ndarray:
    """In an epoch, or an even sample of it. A row that the worker's cache holds does not count."""
    planner.begin(events, epoch=0)
    layout, steps, spares = planner.layout, range(len(planner.counts)), needs.spares.nodes
    router = Router(planner, by_modulo(nodes + len(spares), 1), peers, caches)
    router.begin(1, steps, steps)
    buffer, firsts = layout.view(np.zeros(layout.words, np.int32), np.float32), steps[:: layout.batches]
    demand = np.zeros(nodes + len(spares), np.int32)
    for first in firsts[:: -(-len(firsts) // _SAMPLED_BUFFERS)]:
        batches = steps[first:][: layout.batches]
        transfers, _ = router.list_transfers(buffer, batches, planner.fill(buffer, batches, padded=False))
        from_owners = transfers[:, ROUTE] % 3 != 1  # a step's routes are `read`, `relay` and `write`
        np.add.at(demand, transfers[from_owners, THERE] // layout.units, np.int32(1))
    demand[spares] += demand[nodes:]
    return demand[:nodes]
