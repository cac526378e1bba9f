"""A U-Net that takes the noise out of large images, which it is sent as floats from the host."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.programs.harness import Harness

BATCHES = 4

harness = Harness(__doc__)
batch_size, side, width = (24, 256, 32) if harness.on_gpu else (4, 64, 8)
down = nn.Sequential(nn.Conv2d(3, width, 4, stride=2, padding=1), nn.ReLU())
middle = nn.Sequential(
    nn.Conv2d(width, 2 * width, 4, stride=2, padding=1),
    nn.ReLU(),
    nn.ConvTranspose2d(2 * width, width, 4, stride=2, padding=1),
    nn.ReLU(),
)
up = nn.ConvTranspose2d(2 * width, 3, 4, stride=2, padding=1)
optimiser = harness.prepare(nn.ModuleList([down, middle, up]), 1e-3)

clean = F.interpolate(torch.randn(BATCHES * batch_size, 3, 16, 16), size=side, mode="bilinear")
images = [harness.hold(each).split(batch_size) for each in (clean + 0.3 * torch.randn_like(clean), clean)]


def train_step(noisy: Tensor, target: Tensor) -> Tensor:
    optimiser.zero_grad()
    coarse = down(noisy)
    loss = F.mse_loss(up(torch.cat([coarse, middle(coarse)], dim=1)), target)
    loss.backward()
    optimiser.step()
    return loss.detach()


step = harness.wrap_step(train_step)
for batch in harness.iterate(itertools.cycle(zip(*images, strict=True))):
    harness.log(step(*(each.to(harness.device) for each in batch)))
harness.finish()
