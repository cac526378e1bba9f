"""The command that repeats one run of a comparison."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import PurePath

from engine.config import RunConfig, applies
from engine.graphs.options import ReadOptions
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.strategies.own import is_own
from engine.util.options import flags

_READING = {
    argument for name in ReadOptions.names() for on in (True, False) for argument in flags({name: on})
}


def strategy_file(run: Run) -> str | None:
    """For a user's own strategy, the file in which the command expects `run.config.strategy`."""
    return f"{PurePath(run.definition.name).name}.toml" if is_own(run.config.strategy) else None


def source_position(profile: Profile, run: Run, sources: Sequence[str]) -> int | None:
    """Which of the graphs given to a comparison is a run's. One that stopped early may lack some runs."""
    name = f"{run.graph.name}.".casefold()
    named = [at for at, one in enumerate(sources) if f"{PurePath(one).name}.".casefold().startswith(name)]
    if len(named) == 1:
        return named[0]
    # Runs are listed graph by graph, and in a whole comparison every graph has as many.
    if sources and len(profile.runs) % len(sources) == 0:
        return profile.runs.index(run) * len(sources) // len(profile.runs)
    return None


def graph_as_given(profile: Profile, run: Run) -> list[str]:
    """The run's file and reading options in the profile's command. That may be anyone's: only show them."""
    try:
        arguments = shlex.split(profile.command)[2:]
    except ValueError:
        arguments = []
    sources = [argument for argument in arguments if not argument.startswith("--")]
    reading = [argument for argument in arguments if argument.partition("=")[0] in _READING]
    position = source_position(profile, run, sources)
    return [run.graph.name if position is None else sources[position], *reading]


def run_command(profile: Profile, run: Run) -> str:
    """With the settings as they were resolved. Only the profile's command says how the graph was read."""
    config, strategy = run.config, strategy_file(run) or run.strategy
    options: dict[str, object] = {"model": PurePath(config.model).name, "strategy": strategy}
    options |= {"depth": run.depth} if run.definition.uses_depth else {}
    for spec in dataclasses.fields(RunConfig):
        value = getattr(config, spec.name)
        if (
            spec.name not in ("depth", *options)
            and value != spec.default
            and applies(spec.name, config.model)
        ):
            options[spec.name] = value
    options |= {"steps": run.steps, "repeats": max(2, len(run.seconds))}
    return shlex.join(["dgnn", "compare", *graph_as_given(profile, run), *flags(options)])
