"""Commands that repeat a result, written so that they run in any folder of this machine.

A profile's own command gives files by their bare names, since profiles are passed on. These are only shown.
"""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from engine.analysis.compare.repeat import graph_as_given, reading_flags, run_options, split_command
from engine.analysis.workloads import listed
from engine.config import NAMED_NEGATIVES, is_own_model
from engine.errors import InputError, SetupError
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.options import FILE_OPTIONS
from engine.profile.profile import AnyProfile, Profile
from engine.profile.run import Run
from engine.strategies.own import is_own
from engine.util.options import flag as flag_of
from engine.util.options import flags
from workbench.store.graph_at_hand import graph_arguments
from workbench.store.library import Entry
from workbench.store.own_strategies import job_argument

_FOR_THE_APP = ("--out", "--json", "--resume", "--save-models")


class Command(NamedTuple):
    line: str
    caveat: str | None = None
    """Why it may not run as it stands."""


def result_command(entry: Entry[Any], profile: AnyProfile) -> Command:
    """The one that made the whole result."""
    if arguments := _arguments(entry, profile):
        return _localise(entry, profile, arguments)
    return Command(profile.command, "This is the call in Python that made it, and no command for a shell.")


def run_command(entry: Entry[Any], profile: Profile, run: Run) -> Command:
    """For one of its runs alone."""
    return variant_command(entry, profile, run, _options(run))


def train_command(entry: Entry[Any], profile: Profile, run: Run) -> Command:
    """A whole training with one run's options."""
    options = {name: value for name, value in _options(run).items() if name not in ("steps", "repeats")}
    return variant_command(entry, profile, run, options, "train")


def variant_command(
    entry: Entry[Any], profile: Profile, run: Run, options: Mapping[str, Any], verb: str = "compare"
) -> Command:
    """One with other options, on a run's graph."""
    arguments = _arguments(entry, profile)
    graph = graph_as_given(profile, run, arguments)
    with suppress(SetupError):
        source, *reading = graph_arguments(entry, profile, run)
        graph = [source, *(reading or reading_flags(arguments))]
    return _localise(entry, profile, [verb, *graph, *flags(options)])


def _options(run: Run) -> dict[str, object]:
    options = run_options(run)
    with suppress(InputError):
        options["strategy"] = job_argument(run.config.strategy)
    return options


def _arguments(entry: Entry[Any], profile: AnyProfile) -> list[str]:
    """A job knows where its files are."""
    if entry.request and entry.request.commands:
        return [word for word in entry.request.commands[-1] if word.partition("=")[0] not in _FOR_THE_APP]
    return split_command(profile.command)


def _localise(entry: Entry[Any], profile: AnyProfile, arguments: Sequence[str]) -> Command:
    runs = profile.runs if isinstance(profile, Profile) else []
    verb, *words = (_find_here(word, runs) for word in arguments)
    line = shlex.join(["dgnn", verb, *words])
    if not (lacking := [file for file in _files(words) if not _is_here(file)]):
        return Command(line)
    names = listed(dict.fromkeys(lacking))
    if entry.origin == "measured":
        return Command(line, f"It needs {names}, which is no longer there.")
    return Command(line, f"It needs {names} in the folder where you run it.")


def _find_here(word: str, runs: Sequence[Run]) -> str:
    """An own strategy gets a file, from the text that the profile holds, and a public graph its name."""
    if word.startswith("--strategy="):
        return "--strategy=" + ",".join(_find_strategies(word.partition("=")[2].split(","), runs))
    for graph in (run.graph for run in runs):
        public = public_graph(graph.name)
        if public and public.events == graph.events and word.partition(".")[0] == graph.name:
            return public.name
    return word


def _find_strategies(given: Sequence[str], runs: Sequence[Run]) -> Iterator[str]:
    held = {run.config.strategy: f"{run.strategy}.toml" for run in runs if is_own(run.config.strategy)}
    files = list(dict.fromkeys(filter(is_own, given)))
    # A file need not bear its strategy's name, but runs are in the order given, unless some did not finish.
    texts = dict(zip(files, held, strict=True)) if len(files) == len(held) else {}
    by_name = {name: text for text, name in held.items()}
    for each in given:
        if not _is_here(each):
            with suppress(InputError):
                each = job_argument(texts.get(each) or by_name.get(PurePath(each).name, each))
        yield each


def _is_here(file: str) -> bool:
    return PurePath(file).is_absolute() and os.path.lexists(file)


def _files(words: Sequence[str]) -> Iterator[str]:
    """Those that a command reads."""
    built_in = {*samples(), *snapshot_samples(), *static_samples()}
    for before, word in zip(["", *words], words, strict=False):
        flag, _, value = word.partition("=")
        if flag in map(flag_of, FILE_OPTIONS):
            yield value
        elif flag == "--eval-negatives":
            yield from [value] * (value not in NAMED_NEGATIVES and not value.isdecimal())
        elif flag == "--strategy":
            yield from filter(is_own, value.split(","))
        elif flag == "--model":
            yield from (model.rpartition(":")[0] for model in value.split(",") if is_own_model(model))
        elif not (word.startswith("--") or before == "--out" or word in built_in or public_graph(word)):
            yield word
