"""Times one configuration on 1, 2, 4, … workers."""

from typing import Any

import torch

from engine.config import RunConfig
from engine.distributed.rank import current_rank
from engine.measure.compare import compare
from engine.profile.profile import Profile
from engine.strategies.named import strategy_of
from engine.training.resolve import resolve
from engine.util.progress import Progress


def measure_scaling(graph: Any, most: int | None, progress: Progress, **options: Any) -> Profile:
    """So that only their number varies, all have the same threads, and on too few GPUs none replays."""
    given = {name: options[name] for name in RunConfig.names() if name in options}
    one, here = resolve(RunConfig.of(given)), current_rank()
    on_gpu, cores = one.device != "cpu", resolve(RunConfig(device="cpu")).threads or 1
    most = most or (here.size if here else torch.cuda.device_count() if on_gpu else cores)
    local = len(here.local_ranks or [0]) if here else most
    alike: dict[str, Any] = {
        "strategy": one.strategy,
        "depth": strategy_of(one).depth,
        "threads": max(1, cores // local),
    }
    if on_gpu and local > torch.cuda.device_count():
        alike["replay"] = "off"
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    return compare(graph, progress=progress, workers=counts, counters="off", **alike | options)
