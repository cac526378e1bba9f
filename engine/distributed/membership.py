"""Whether a run needs workers started, and which of them take part in it."""

from collections.abc import Mapping, Sequence
from typing import Any

from engine.config import RunConfig, applies
from engine.distributed.group import ProcessGroup
from engine.distributed.rank import current_rank
from engine.distributed.worker_group import WorkerGroup
from engine.errors import InputError
from engine.models.find import refuse_while_loading
from engine.util.options import as_list


def with_workers(options: Mapping[str, Any]) -> dict[str, Any]:
    """Under `torchrun` or `srun`, the default is as many workers as it started."""
    here = current_rank()
    if here is None or here.size == 1:
        return dict(options)
    refuse_while_loading()
    if not all(
        applies("workers", model) for model in as_list("model", options.get("model", RunConfig.model))
    ):
        raise InputError("A snapshot model takes one worker. Run it without torchrun or srun.")
    return {"workers": here.size, **options}


def workers_to_start(configs: Sequence[RunConfig]) -> int:
    """0 where one process can do the runs, or where this is a worker already."""
    refuse_while_loading()
    wanted = max(config.workers for config in configs)
    if (here := current_rank()) is None:
        return wanted if any(config.distributed for config in configs) else 0
    if wanted != here.size:
        raise InputError(
            f"This is one of {here.size} workers, but the most that a run asks for is {wanted}. Make "
            "--workers match, or leave it out."
        )
    return 0


def process_group_for(config: RunConfig) -> ProcessGroup:
    """`config` is resolved. Every worker of the job must call this, even one that sits the run out."""
    return WorkerGroup(config) if config.distributed else ProcessGroup()


def takes_part(config: RunConfig) -> bool:
    here = current_rank()
    return here is None or here.rank < config.workers
