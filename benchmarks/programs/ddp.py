"""An autoencoder under DistributedDataParallel. Start it with `benchmarks.programs.launch`, or torchrun."""

import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DistributedSampler, TensorDataset

from benchmarks.programs.harness import Harness

FEATURES, HIDDEN, CODE, BATCH, BATCHES = 256, 512, 32, 1024, 200

os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = "0"  # as PyTorch asks, for a CUDA graph
harness = Harness(__doc__)
encoder = nn.Sequential(nn.Linear(FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, CODE))
decoder = nn.Sequential(nn.Linear(CODE, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, FEATURES))
model: nn.Module = nn.Sequential(encoder, decoder)
optimiser = harness.prepare(model, 1e-3)
dist.init_process_group("nccl" if harness.on_gpu else "gloo")
model = DistributedDataParallel(model, device_ids=[torch.cuda.current_device()] if harness.on_gpu else None)

rows = torch.randn(dist.get_world_size() * BATCHES * BATCH, CODE) @ torch.randn(CODE, FEATURES) / CODE**0.5
dataset = TensorDataset(rows)


def train_step(x: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss = F.mse_loss(model(x), x)
    loss.backward()
    optimiser.step()
    return loss.detach()


loader = harness.make_loader(dataset, batch_size=BATCH, sampler=DistributedSampler(dataset))
step = harness.wrap_step(train_step)
for (x,) in harness.iterate(loader):
    harness.log(step(x.to(harness.device)))
harness.finish()
dist.destroy_process_group()
