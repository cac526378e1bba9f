"""Compares runs, in this process or in workers, and makes a profile of them."""

from collections.abc import Sequence
from typing import Any

from engine.config import MeasureConfig, RunConfig
from engine.distributed.membership import with_workers, workers_to_start
from engine.errors import InputError
from engine.graphs.options import ReadOptions
from engine.measure.command import repeating_command
from engine.measure.comparison import Comparison
from engine.measure.in_workers import compare_in_workers, shared
from engine.profile.profile import Profile
from engine.strategies.grid import expand_runs
from engine.training.datasets import Datasets
from engine.training.resolve import resolve
from engine.training.torch_defaults import torch_defaults
from engine.util.failures import finished
from engine.util.progress import Progress


@torch_defaults()
def compare(graph: Any, *, progress: Progress | None = None, **options: Any) -> Profile:
    """Run every combination of the options on a graph, or on each of a list of graphs.

    The options are those of `dgnn compare`, with underscores and with lists as lists. The first run of
    each graph and model is the baseline of the others. If a run fails, the rest are measured before its
    error is raised. That error, or an interrupt, has any runs that finished as its `profile`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    options = with_workers(given)
    reading, method = ReadOptions.take(options), MeasureConfig.of(MeasureConfig.take(options))
    asked = expand_runs(options)
    for config in asked:
        resolve(config)  # what this machine cannot do is refused before the long work
    sources = graph if isinstance(graph, list) else [graph]
    if not sources:
        raise InputError("The list of graphs is empty. Give at least one.")

    report = progress or (lambda fraction, message: None)
    report(0, "Reading the graph")
    graphs = [Datasets(source, **reading) for source in sources]
    command = repeating_command("compare", sources, [datasets.graph.name for datasets in graphs], given)
    try:
        profile = _measured(graphs, asked, method, report)
    except BaseException as error:
        if partial := finished(error):
            partial.command = command
        raise
    profile.command = command
    report(1, "Done")
    return profile


def _measured(
    graphs: Sequence[Datasets], asked: Sequence[RunConfig], method: MeasureConfig, report: Progress
) -> Profile:
    if workers := workers_to_start(asked):
        return compare_in_workers(workers, graphs, asked, method, report)
    profile = Comparison(graphs, asked, method, report).measure()
    among_several = max(config.workers for config in asked) > 1
    return shared(profile, asked[0].timeout) if profile is None or among_several else profile
