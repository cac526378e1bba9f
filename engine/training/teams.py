"""Whether a run needs workers started, and which of them take part in it."""

from collections.abc import Sequence

from engine.config import RunConfig
from engine.errors import InputError
from engine.strategies.named import strategy_of
from engine.workers.place import place
from engine.workers.team import Team

_SENDING = ("read", "relay", "write", "sync")


def default_workers() -> dict[str, int]:
    """Under `torchrun`, as many as it started."""
    here = place()
    return {"workers": here.size} if here and here.size > 1 else {}


def workers_to_start(configs: Sequence[RunConfig]) -> int:
    """None where one process can do the runs, or where this is a worker already."""
    wanted = max(config.workers for config in configs)
    if (here := place()) is None:
        return wanted if any(config.distributed for config in configs) else 0
    if wanted != here.size:
        raise InputError(
            f"This is one of {here.size} workers, but the most that a run asks for is {wanted}. Make "
            "--workers match, or leave it out."
        )
    return 0


def team_for(config: RunConfig) -> Team | None:
    """`config` is resolved. Every worker of the job must call this, even one that sits the run out."""
    if not config.distributed:
        return None
    lanes = strategy_of(config).lanes
    return Team(config, [lanes[stage] for stage in _SENDING if stage in lanes])


def takes_part(config: RunConfig) -> bool:
    here = place()
    return here is None or here.rank < config.workers
