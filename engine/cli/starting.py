"""The start of a command that trains."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from engine.cli.output import progress_bar
from engine.config import RunConfig
from engine.util.progress import Progress


@contextmanager
def starting(configs: Sequence[RunConfig]) -> Iterator[Progress]:
    """A progress bar. On a first run, the planner compiles while the block imports torch."""
    with progress_bar() as progress:
        from engine.plan.precompile import planner_compiling  # slow to import

        with planner_compiling(configs):
            yield progress
