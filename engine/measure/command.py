"""The command that repeats a comparison or an evaluation."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from engine.config import RunConfig, model_name
from engine.graphs.options import FILE_OPTIONS
from engine.profile.redact import redact_options
from engine.strategies.named import named_strategy
from engine.util.options import as_list, flags, spell


def repeating_command(
    verb: str, sources: Sequence[Any], graphs: Sequence[str], options: Mapping[str, Any]
) -> str:
    """Files go by their names, since profiles are passed around."""

    def shown(source: Any, otherwise: str) -> str:
        return Path(source).name if isinstance(source, str | os.PathLike) else otherwise

    spelt = redact_options(options)
    for name in spelt.keys() & set(FILE_OPTIONS):
        spelt[name] = shown(spelt[name], "FILE")
    if "eval_negatives" in spelt:
        spelt["eval_negatives"] = Path(str(spell(spelt["eval_negatives"]))).name
    if "model" in spelt:
        spelt["model"] = [Path(model_name(model)).name for model in as_list("model", spelt["model"])]
    if "strategy" in spelt:
        listed = [RunConfig(strategy=one).strategy for one in as_list("strategy", spelt["strategy"])]
        spelt["strategy"] = [
            f"{named_strategy(one).name}.toml" if "\n" in one else Path(one).name for one in listed
        ]
    for name in spelt.keys() & {"replay", "counters"}:
        spelt[name] = [{True: "on", False: "off"}.get(item, item) for item in as_list(name, spelt[name])]
    names = [shown(source, name) for source, name in zip(sources, graphs, strict=True)]
    return shlex.join(["dgnn", verb, *names, *flags(spelt)])
