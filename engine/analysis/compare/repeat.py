"""The graph and the options that repeat one run of a comparison."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath

from engine.config import RunConfig, applies
from engine.graphs.options import ReadOptions
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.util.options import flags

_READING = {
    argument for name in ReadOptions.names() for on in (True, False) for argument in flags({name: on})
}


def split_command(command: str) -> list[str]:
    """The arguments of a `dgnn` command; none for any other text."""
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    return words[1:] if words[:1] == ["dgnn"] else []


def reading_flags(arguments: Sequence[str]) -> list[str]:
    """Only a profile's command says how its graphs were read."""
    return [argument for argument in arguments if argument.partition("=")[0] in _READING]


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


def graph_as_given(profile: Profile, run: Run, arguments: Sequence[str]) -> list[str]:
    """The run's file and reading options, among the arguments of the `dgnn` command that made it."""
    sources = [argument for argument in arguments[1:] if not argument.startswith("--")]
    position = source_position(profile, run, sources)
    return [run.graph.name if position is None else sources[position], *reading_flags(arguments)]


def run_options(run: Run) -> dict[str, object]:
    """With the settings as they were resolved."""
    config = run.config
    options: dict[str, object] = {"model": PurePath(config.model).name, "strategy": run.strategy}
    options |= {"depth": run.depth} if run.definition.uses_depth else {}
    defaults = vars(RunConfig(model=config.model)) | {"learning_rate": None}
    for name, value in vars(config).items():
        if name not in ("depth", *options) and value != defaults[name] and applies(name, config.model):
            options[name] = value
    return options | {"steps": run.steps, "repeats": max(2, len(run.seconds))}
