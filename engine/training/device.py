"""The settings under which a run computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.config import RunConfig, applies
from engine.errors import TrainingError
from engine.kernels.precision import rounding_to
from engine.strategies.planning import compute_threads_of
from engine.training.threads import compute_threads
from engine.util.options import flag


@contextmanager
def on_device(config: RunConfig) -> Iterator[None]:
    """`config` is resolved."""
    threads = compute_threads_of(config.threads or 1, on_gpu=False)
    try:
        device = compute_threads(threads) if config.device == "cpu" else torch.cuda.device(config.device)
        with device, rounding_to(config.precision):
            yield
    except torch.OutOfMemoryError as error:
        sizes = [
            flag(name)
            for name in ("batch_size", "cache", "snapshots", "window")
            if applies(name, config.model)
        ]
        raise TrainingError(
            f"The GPU ran out of memory. Try --placement host, or a smaller {', '.join(sizes)} or --depth."
        ) from error
