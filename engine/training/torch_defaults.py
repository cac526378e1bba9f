"""Keeps the modes that a caller has put torch in from reaching a run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from engine.training.threads import users_threads
from engine.util.process_wide import ProcessWide


@contextmanager
def torch_defaults() -> Iterator[None]:
    """For each public function that makes tensors of its own."""
    with (
        users_threads(),
        _float32(),
        torch.inference_mode(False),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
        nullcontext()
        if torch.get_default_device().type == "cpu"
        else torch.device("cpu"),  # it slows each call
    ):
        yield


@ProcessWide
@contextmanager
def _float32() -> Iterator[None]:
    users = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(users)
