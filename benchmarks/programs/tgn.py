"""PyG's TGN, laid out as PyG's own example is, with all the events on the device."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

from benchmarks.programs.harness import Harness

USERS, ITEMS, EVENTS, FEATURES, DIM, BATCH = 8000, 1000, 50_000, 172, 100, 200

harness = Harness(__doc__)
device, nodes = harness.device, USERS + ITEMS
memory = TGNMemory(nodes, FEATURES, DIM, DIM, IdentityMessage(FEATURES, DIM, DIM), LastAggregator())
attention = TransformerConv(DIM, DIM // 2, heads=2, edge_dim=FEATURES + DIM)
scorer = nn.Sequential(nn.Linear(2 * DIM, DIM), nn.ReLU(), nn.Linear(DIM, 1))
optimiser = harness.prepare(nn.ModuleList([memory, attention, scorer]), 1e-3)
memory.reset_state()
neighbours = LastNeighborLoader(nodes, size=10, device=device)
position = torch.empty(nodes, dtype=torch.long, device=device)

# A few users and items take part in most events.
users, items = ((torch.rand(EVENTS) ** 4 * count).long().to(device) for count in (USERS, ITEMS))
times, messages = torch.arange(EVENTS, device=device), torch.randn(EVENTS, FEATURES).to(device)


def make_batches() -> Iterator[list[Tensor]]:
    for at in range(0, EVENTS, BATCH):
        src, dst, time, message = (column[at : at + BATCH] for column in (users, items, times, messages))
        yield [src, dst + USERS, torch.randint(USERS, nodes, (BATCH,), device=device), time, message]


def train_step(src: Tensor, dst: Tensor, negative: Tensor, time: Tensor, message: Tensor) -> Tensor:
    optimiser.zero_grad()
    ids, edges, events = neighbours(torch.cat([src, dst, negative]).unique())
    position[ids] = torch.arange(len(ids), device=device)
    z, updated = memory(ids)
    ages = memory.time_enc((updated[edges[0]] - times[events]).float())
    z = attention(z, edges, torch.cat([ages, messages[events]], dim=1))
    true, false = (scorer(torch.cat([z[position[src]], z[position[end]]], dim=1)) for end in (dst, negative))
    loss = F.softplus(-true).mean() + F.softplus(false).mean()
    memory.update_state(src, dst, time, message)
    neighbours.insert(src, dst)
    loss.backward()
    optimiser.step()
    memory.detach()
    return loss.detach()


step = harness.wrap_step(train_step)
for batch in harness.iterate(make_batches()):
    harness.log(step(*batch))
harness.finish()
