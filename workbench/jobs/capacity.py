"""Whether this machine can repeat a run, whose profile may come from any other."""

from engine.config import RunConfig
from engine.instrument import machine

WORKERS = [1, 2, 3, 4, 6, 8]
"""The counts that the Compare page offers, however few the cores."""


def lacks_gpu(config: RunConfig) -> bool:
    return config.device != "cpu" and not machine.gpu_available()


def lacks_cores(workers: int) -> bool:
    """Workers may share cores, but no more of them than the user could have chosen."""
    return workers > max(*WORKERS, machine.usable_cores())
