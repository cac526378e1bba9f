"""An LSTM that forecasts sensors' readings, from features that NumPy works out for each batch."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from benchmarks.programs.harness import Harness

PERIODS, SENSORS, HISTORY, SMOOTHING = 20_000, 16, 96, 5

harness = Harness(__doc__)
batch_size, hidden = (128, 512) if harness.on_gpu else (64, 32)
lstm, head = nn.LSTM(2 * SENSORS, hidden, num_layers=2, batch_first=True), nn.Linear(hidden, SENSORS)
optimiser = harness.prepare(nn.ModuleList([lstm, head]), 1e-3)

rng = np.random.default_rng(0)
waves = np.sin(np.arange(PERIODS)[:, None] / rng.uniform(2, 20, SENSORS))
readings = (waves + rng.normal(0, 0.2, waves.shape)).astype(np.float32)


def make_batches() -> Iterator[list[Tensor]]:
    while True:
        ends = rng.integers(HISTORY + SMOOTHING, PERIODS, batch_size)
        windows = readings[ends[:, None] + np.arange(1 - HISTORY - SMOOTHING, 0)]
        smooth = np.median(sliding_window_view(windows, SMOOTHING, axis=1), axis=-1)
        features = np.concatenate([windows[:, -HISTORY:], smooth], axis=-1)
        yield [torch.from_numpy(features), torch.from_numpy(readings[ends])]


def train_step(features: Tensor, targets: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss = F.mse_loss(head(lstm(features)[0][:, -1]), targets)
    loss.backward()
    optimiser.step()
    return loss.detach()


step = harness.wrap_step(train_step)
for features, targets in harness.iterate(make_batches()):
    harness.log(step(features.to(harness.device), targets.to(harness.device)))
harness.finish()
