"""Turns the lists of options of a comparison or an evaluation into its runs."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from engine.config import EVALUATION_OPTIONS, RunConfig, applies, model_name
from engine.errors import InputError
from engine.strategies.named import named_strategy, strategy_of
from engine.strategies.own import is_own
from engine.util.files import expand_user
from engine.util.options import as_list, flag, spell

MAX_RUNS = 256
COUNTER_SECONDS = 3.0
WITH_COMMAS = ("split", "model_options")
"""One value of these has commas of its own."""
THE_QUESTION = ("eval_negatives", "split", "withhold", "window", "stride", "horizon")
"""These decide what is predicted and how it is scored, so an evaluation's rows share them."""

# The stretch that a comparison times, unless `steps` is given: short enough to wait for on two cores,
# and long enough on a GPU for the pipeline's start to count little.
DEFAULT_STEPS = {"cpu": 16, "cuda": 256}
DEFAULT_LISTS: dict[str, Any] = {"strategy": ["serial", "dedup", "prefetch", "lookahead"], "depth": [1, 2, 4]}

# `microbatch` is left out: its chunks need a probe of their own, and `lookahead` hides all that they do.
_AUTO_CHOICES = (("dedup", 0), ("lookahead", 0), ("prefetch", 1), *(("lookahead", d) for d in (1, 2, 4)))


def settle(config: RunConfig) -> RunConfig:
    """With its depth and its strategy file's text, and without the choices for which it has no use."""
    strategy = strategy_of(config)
    return dataclasses.replace(
        config,
        strategy=named_strategy(config.strategy).to_toml() if is_own(config.strategy) else config.strategy,
        depth=strategy.depth,
        chunks=config.chunks if strategy.chunked else None,
        partition=config.partition if config.workers > 1 else RunConfig.partition,
    )


def auto_choices(config: RunConfig) -> list[RunConfig]:
    """Those among which `auto` chooses, the plainest first."""
    return [settle(dataclasses.replace(config, strategy=name, depth=depth)) for name, depth in _AUTO_CHOICES]


def expand_runs(options: Mapping[str, Any]) -> list[RunConfig]:
    """Every distinct combination of the options, each a value or a list. The first is the baseline.

    A value that is listed twice runs twice, which shows how far a configuration differs from itself.
    """
    if "epochs" in options:
        raise InputError("A comparison times one stretch of steps, not epochs. Set its length with --steps.")
    for name in options.keys() & set(EVALUATION_OPTIONS):
        raise InputError(
            f"A comparison only times steps, so it has no use for {flag(name)}. `dgnn evaluate` has."
        )
    return _combine({**DEFAULT_LISTS, **options})


def expand_evaluation(options: Mapping[str, Any]) -> list[RunConfig]:
    """As `expand_runs`, for runs that train to their end. Every row has its turn before the next seed."""
    if "steps" in options:
        raise InputError(
            "An evaluation trains each run to its end, so it has no use for --steps. Set the length with "
            "--epochs or --patience."
        )
    for name in options.keys() & set(THE_QUESTION):
        values = as_list(name, options[name])
        is_one_split = name == "split" and not any("," in str(spell(value)) for value in values)
        if is_one_split or (name == "eval_negatives" and os.path.lexists(expand_user(str(spell(values))))):
            options = {**options, name: spell(values)}  # its commas are its own
        elif len(values) > 1:
            raise InputError(
                f"{flag(name)} changes what is scored, so rows with different ones would not compare. Give "
                "one value, and run `dgnn evaluate` again for each other."
            )
    options = {"model": RunConfig.model, **options}
    order = {name: place for place, name in enumerate(dict.fromkeys(["seed", *RunConfig.names()]))}
    configs = _combine({name: options[name] for name in sorted(options, key=lambda name: order.get(name, 0))})
    if len({config.on_snapshots for config in configs}) > 1:
        raise InputError(
            "Event models and snapshot models are scored on different links, so their rows would not "
            "compare. Evaluate each kind by itself."
        )
    return list(dict.fromkeys(configs))


def _combine(options: Mapping[str, Any]) -> list[RunConfig]:
    lists = {name: as_list(name, value) for name, value in options.items()}
    if (count := math.prod(map(len, lists.values()))) > MAX_RUNS:
        raise InputError(f"These options make {count} combinations; the limit is {MAX_RUNS}. List fewer.")
    classes = {model for model in lists.get("model", ()) if isinstance(model, type)}
    if len(set(map(model_name, classes))) < len(classes):
        raise InputError("Two of the models are classes of one name. Give each a name of its own.")
    # Strategy and depth vary fastest, so that runs which differ only in them stand together.
    names = sorted(lists, key=lambda name: name in DEFAULT_LISTS)
    # An option may be meant for only some of the models. One that suits none is refused.
    shared = [name for name in names if any(applies(name, model) for model in lists.get("model", ()))]
    runs = []
    for numbered in product(*(with_repeat_numbers(lists[name]) for name in names)):
        values, repeats = zip(*numbered, strict=True)
        chosen = dict(zip(names, values, strict=True))
        others = [name for name in shared if not applies(name, chosen["model"])]
        if any(lists.get("pair_history", ())) and not chosen["pair_history"]:
            others.append("pair_lag")
        config = RunConfig.of({name: value for name, value in chosen.items() if name not in others})
        runs.append((settle(config), repeats))
    return [config for config, _ in dict.fromkeys(runs)]


def with_repeat_numbers(values: Sequence[Any]) -> list[tuple[Any, int]]:
    """Each value, and how many times it has come before."""
    return [(value, list(values[:place]).count(value)) for place, value in enumerate(values)]
