"""A click model with many small embedding tables, whose batches are slices of tensors on the host."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.programs.harness import Harness

FIELDS, VALUES, WIDTH, BATCHES = 20, 1_000, 16, 160

harness = Harness(__doc__)
batch_size, hidden = (2_048, 512) if harness.on_gpu else (256, 32)
tables = nn.ModuleList(nn.Embedding(VALUES, WIDTH) for _ in range(FIELDS))
head = nn.Sequential(nn.Linear(FIELDS * WIDTH + FIELDS**2, hidden), nn.ReLU(), nn.Linear(hidden, 1))
optimiser = harness.prepare(nn.ModuleList([tables, head]), 3e-3)

values = harness.hold(torch.randint(VALUES, (BATCHES, batch_size, FIELDS)))
clicks = harness.hold((values[..., :3] % 2).all(dim=2).float())


def train_step(fields: Tensor, clicked: Tensor) -> Tensor:
    optimiser.zero_grad()
    embedded = torch.stack([table(column) for table, column in zip(tables, fields.T, strict=True)], dim=1)
    crossed = embedded @ embedded.mT / WIDTH
    logits = head(torch.cat([embedded.flatten(1), crossed.flatten(1)], dim=1))[:, 0]
    loss = F.binary_cross_entropy_with_logits(logits, clicked)
    loss.backward()
    optimiser.step()
    return loss.detach()


step = harness.wrap_step(train_step)
for batch in harness.iterate(zip(values, clicks, strict=True)):
    harness.log(step(*(each.to(harness.device) for each in batch)))
harness.finish()
