"""What a prediction may vary, beside the strategy and the stages' speeds."""

from dataclasses import dataclass

from engine.analysis.simulate.links import LINKS
from engine.config import MAX_DEPTH
from engine.util.options import Options, option

MAX_WORKERS = 64
SPEED_LIMITS = (0.01, 1000)


@dataclass(frozen=True, kw_only=True)
class Changes(Options):
    depth: int | None = option(
        None, "How many batches are prepared ahead of the one being trained.", int, limits=(0, MAX_DEPTH)
    )
    workers: int | None = option(
        None, "Processes that split each batch. Needs the graph.", int, limits=(1, MAX_WORKERS)
    )
    link: str | None = option(None, "What joins the workers' GPUs.", choices=tuple(LINKS))
    bandwidth: float | None = option(
        None, "GB/s of the link between workers, or else from CPU to GPU.", float, limits=(0.001, 10_000)
    )
    latency: float | None = option(
        None, "Microseconds that the link adds to each message.", float, limits=(0, 10**6)
    )
