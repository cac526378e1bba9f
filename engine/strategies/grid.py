"""Turns a comparison's lists of options into its runs."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from engine.config import EVALUATION_OPTIONS, RunConfig, applies, model_name
from engine.errors import InputError
from engine.strategies.named import named_strategy, strategy_of
from engine.strategies.own import is_own
from engine.util.options import as_list, flag

MAX_RUNS = 256
COUNTER_SECONDS = 3.0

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
    lists = {name: as_list(name, value) for name, value in {**DEFAULT_LISTS, **options}.items()}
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
        config = RunConfig.of({name: value for name, value in chosen.items() if name not in others})
        runs.append((settle(config), repeats))
    return [config for config, _ in dict.fromkeys(runs)]


def with_repeat_numbers(values: Sequence[Any]) -> list[tuple[Any, int]]:
    """Each value, and how many times it has come before."""
    return [(value, list(values[:place]).count(value)) for place, value in enumerate(values)]
