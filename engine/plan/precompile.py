"""Has another process compile the planner, since Numba compiles only one function at a time in each."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from subprocess import Popen

import numpy as np

from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.plan.candidates import RandomNegatives
from engine.plan.history import build_history
from engine.plan.jit import is_cached
from engine.plan.planner import Needs, Planner
from engine.plan.rows import plan_rows
from engine.strategies.named import LOOKAHEAD
from engine.util.process_wide import ProcessWide
from engine.util.processes import run_aside
from engine.util.resources import usable_cores


def compile_planner() -> None:
    """By planning two events. One variant serves every event model."""
    ends, none, config = np.arange(2, dtype=np.int32), np.empty((2, 0), np.float32), RunConfig(device="cpu")
    history = build_history(EventGraph("", ends, 1 - ends, np.arange(2), 2, none, none))
    planner = Planner(history, config, LOOKAHEAD, Needs(RandomNegatives(ends, 2), config.fan_outs), threads=1)
    planner.begin(range(2), epoch=0)
    planner.fill(
        planner.layout.view(np.zeros(planner.layout.words, np.int32), np.float32), range(1), padded=False
    )


def planner_compiling(configs: Iterable[RunConfig]) -> AbstractContextManager[Popen[bytes] | None]:
    """It gives the process, if those runs need one. A block within another shares its process."""
    is_needed = any(not (config.on_snapshots or config.distributed) for config in configs)
    return _compiling() if is_needed and not is_cached(plan_rows) and usable_cores() > 1 else nullcontext()


@ProcessWide
@contextmanager
def _compiling() -> Iterator[Popen[bytes]]:
    with run_aside(__name__) as process:
        yield process


if __name__ == "__main__":
    compile_planner()
