"""A residual MLP under torch.compile, on a table of embeddings that is held on the host."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.programs.harness import Harness

BATCHES, BLOCKS, CLASSES = 16, 3, 32


class Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


harness = Harness(__doc__)
torch.set_float32_matmul_precision("high")
batch_size, width = (4096, 1024) if harness.on_gpu else (256, 128)
model = nn.Sequential(*(Block(width) for _ in range(BLOCKS)), nn.Linear(width, CLASSES))
optimiser = harness.prepare(model, 1e-4)
compiled = torch.compile(model)

table = torch.randn(BATCHES * batch_size, width)
columns = [harness.hold(column).split(batch_size) for column in (table, table[:, :CLASSES].argmax(dim=1))]


def train_step(x: Tensor, y: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss = F.cross_entropy(compiled(x), y)
    loss.backward()
    optimiser.step()
    return loss.detach()


step = harness.wrap_step(train_step)
for x, y in harness.iterate(itertools.cycle(zip(*columns, strict=True))):
    harness.log(step(x.to(harness.device), y.to(harness.device)))
harness.finish()
