"""GraphSAGE on neighbourhoods that a DataLoader samples on the CPU, as PyG's NeighborLoader does."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GraphSAGE

from benchmarks.programs.harness import Harness

NODES, DEGREE, FEATURES, CLASSES, FAN_OUT = 200_000, 20, 100, 16, (10, 10)

harness = Harness(__doc__)
batch_size, hidden = (512, 256) if harness.on_gpu else (128, 32)
model = GraphSAGE(FEATURES, hidden, len(FAN_OUT), CLASSES)
optimiser = harness.prepare(model, 1e-3)

labels = torch.arange(NODES) % CLASSES
features = torch.randn(NODES, FEATURES) + 0.1 * torch.randn(CLASSES, FEATURES)[labels]
degrees = torch.randint(1, 2 * DEGREE, (NODES,))
offsets = degrees.cumsum(0) - degrees
alike = labels.repeat_interleave(degrees)
adjacent = torch.randint(NODES // CLASSES, alike.shape) * CLASSES + alike


def sample_neighbours(indices: list[int]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(indices[0])
    seeds = frontier = torch.tensor(indices)
    hops = []
    for count in FAN_OUT:
        targets = frontier.repeat_interleave(count)
        choices = (torch.rand(len(targets), generator=generator) * degrees[targets]).long()
        hops.append(torch.stack([adjacent[offsets[targets] + choices], targets]))
        frontier = hops[-1][0].unique()
    ids, edges = torch.cat(hops, dim=1).unique(return_inverse=True)
    return [features[ids], edges, torch.searchsorted(ids, seeds), labels[seeds]]


def train_step(x: Tensor, edges: Tensor, seeds: Tensor, y: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss = F.cross_entropy(model(x, edges)[seeds], y)
    loss.backward()
    optimiser.step()
    return loss.detach()


loader = harness.make_loader(range(NODES), batch_size=batch_size, shuffle=True, collate_fn=sample_neighbours)
step = harness.wrap_step(train_step)
for batch in harness.iterate(loader):
    harness.log(step(*(each.to(harness.device) for each in batch)))
harness.finish()
