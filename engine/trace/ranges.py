"""NVTX ranges around stages, which Nsight Systems records during a capture."""

from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from engine.trace.colours import SPAN_COLOURS, argb

try:
    import nvtx
except ImportError:  # it has wheels for Linux only
    nvtx = None

DOMAIN = "dgnn"
REPLAY = "replay"
"""The range around the launch of a CUDA graph, inside which stages fire no ranges of their own."""

_COLOURS = {name: argb(colour) for name, colour in {**SPAN_COLOURS, REPLAY: "#4C9F70"}.items()}
_NOTHING = nullcontext()
# With no profiler attached, nvtx hands out a dummy in place of a domain.
_RECORDING = nvtx is not None and isinstance(nvtx.get_domain(DOMAIN), nvtx.Domain)


def stage_range(name: str, batch: int) -> AbstractContextManager[object]:
    """A range named after a stage, or `REPLAY`. The batch is its payload: nvtx keeps names for ever."""
    colour = _COLOURS[name]
    if not _RECORDING:
        return _NOTHING
    return nvtx.annotate(name, colour, DOMAIN, payload=int(batch))


def schedule_range(name: str) -> AbstractContextManager[object]:
    """A range around the forward and backward ranges of one attention schedule."""
    return nvtx.annotate(name, _COLOURS["plan"], DOMAIN, payload=0) if _RECORDING else _NOTHING


def name_thread(lane: str) -> None:
    """Give the calling thread the name that Nsight shows. On the main thread this renames the process."""
    with suppress(OSError):  # only Linux has this file
        Path("/proc/thread-self/comm").write_text(lane, encoding="utf-8")
