"""NVTX ranges around stages, which Nsight Systems records during a capture."""

from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from engine.instrument.colours import argb, span_colour

try:
    import nvtx
except ImportError:  # it has wheels for Linux only
    nvtx = None

DOMAIN = "dgnn"
REPLAY = "replay"
"""The range around the launch of a CUDA graph, inside which stages fire no ranges of their own."""

_NOTHING = nullcontext()
# With no profiler attached, nvtx hands out a dummy in place of a domain.
_RECORDING = nvtx is not None and isinstance(nvtx.get_domain(DOMAIN), nvtx.Domain)


def is_under_nsys() -> bool:
    return _RECORDING


def stage_range(name: str, batch: int | None) -> AbstractContextManager[object]:
    """A range named after a stage, or `REPLAY`. The batch is its payload: nvtx keeps names for ever."""
    if not _RECORDING:
        return _NOTHING
    return nvtx.annotate(name, argb(span_colour(name)), DOMAIN, payload=None if batch is None else int(batch))


def schedule_range(name: str) -> AbstractContextManager[object]:
    """A range around the forward and backward ranges of one attention schedule."""
    return nvtx.annotate(name, argb(span_colour("plan")), DOMAIN, payload=0) if _RECORDING else _NOTHING


def name_thread(lane: str) -> None:
    """Give the calling thread the name that Nsight shows. On the main thread this renames the process."""
    with suppress(OSError):  # only Linux has this file
        Path("/proc/thread-self/comm").write_text(lane, encoding="utf-8")
