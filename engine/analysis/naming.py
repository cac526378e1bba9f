"""Names profiles for their graph and model, and tells them apart by their settings."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import PurePath
from typing import Any

from engine.analysis.compare.repeat import reading_flags, split_command
from engine.analysis.machines import hardware
from engine.analysis.workloads import listed
from engine.config import RunConfig, applies
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_config import DEFAULT_REPEATS, KernelConfig
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.run import Run
from engine.strategies.grid import DEFAULT_LISTS, DEFAULT_STEPS
from engine.strategies.own import is_own

# Options that are always in a name, unless they have their default.
_OF_RUNS = {
    "batch_size": "batch {}",
    "workers": "workers {}",
    "snapshots": "{} snapshots a step",
    "horizon": "horizon {}",
    "pair_history": "pair history",
    "layers": "{} layers",
    "dim": "dim {}",
    "heads": "heads {}",
    "neighbours": "neighbours {}",
    "kernels": "{} operators",
    "precision": "{}",
}
_OF_KERNELS = {"heads": "heads {}", "width": "width {}", "dtype": "{}", "undirected": "undirected"}
_WORDED_APART = ("model", "strategy", "depth", "steps", "epochs", "device", "time_scale", "decay_time")


@dataclass(frozen=True)
class Traits:
    name: str
    details: dict[str, str] = field(default_factory=dict)
    """What may tell it from others of that name, the most telling first. A default has no words."""


def find_traits(profile: AnyProfile) -> Traits:
    if isinstance(profile, Profile):
        name, details = _of_runs(profile.runs)
    elif isinstance(profile, EvaluationProfile):
        name, details = _of_evaluation(profile)
    elif isinstance(profile, KernelProfile):
        name, details = _of_kernels(profile)
    else:
        name, details = f"trace of {profile.name}", {}
    reading = (flag[2:].replace("=", " ", 1) for flag in reading_flags(split_command(profile.command)))
    details = {"reading": ", ".join(reading), **details}
    details["machine"] = f"on {hardware(profile.machine, details.get('device') != 'CPU')}"
    return Traits(name, details | {"time": _local_time(profile.created)})


def tell_apart(profiles: Mapping[str, Traits]) -> dict[str, str]:
    """A name for each that no other has. Of those that are alike in all, the later ones are numbered."""
    names = {key: traits.name for key, traits in profiles.items()}
    alike = _group(names, profiles)
    while alike:
        keys = alike.pop()
        details = [profiles[key].details for key in keys]
        differing = (name for each in details for name in each if len({d.get(name, "") for d in details}) > 1)
        if detail := next(differing, None):
            words = {key: profiles[key].details.get(detail, "") for key in keys}
            names |= {key: f"{names[key]}, {words[key]}" for key in keys if words[key]}
            alike += _group(words, keys)
    taken: dict[str, str] = {}
    for key, name in names.items():
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
        taken[next(each for each in numbered if each not in taken)] = key
    return {key: name for name, key in taken.items()}


def _group(words: Mapping[str, str], keys: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for key in keys:
        groups[words[key]].append(key)
    return [group for group in groups.values() if len(group) > 1]


def _option_words(configs: Sequence[RunConfig]) -> Callable[[str, str], str]:
    """It words an option's values, unless each is its model's default."""
    defaults = {model: RunConfig(model=model) for model in {config.model for config in configs}}

    def option(name: str, words: str) -> str:
        taking = [config for config in configs if applies(name, config.model)]
        if all(getattr(config, name) == getattr(defaults[config.model], name) for config in taking):
            return ""
        return _word(words, (getattr(config, name) for config in taking))

    return option


def _of_evaluation(profile: EvaluationProfile) -> tuple[str, dict[str, str]]:
    configs = profile.asked.configs
    option, models = _option_words(configs), listed(dict.fromkeys(config.model for config in configs))
    named = {"eval_negatives": "{} negatives", **_OF_RUNS}
    rest = [
        name for name in RunConfig.names() if name not in (*named, "model", "device", "strategy", "depth")
    ]
    details = {
        "device": "GPU" if profile.on_gpu else "CPU",
        "strategy": "" if any(is_own(config.strategy) for config in configs) else option("strategy", "{}"),
        **{name: option(name, f"{name.replace('_', ' ')} {{}}") for name in rest},
        "graph": f"graph {profile.graph.fingerprint[:6]}",
    }
    subject = f"accuracy of {models} on {profile.graph.name}"
    return _join(subject, (option(name, words) for name, words in named.items())), details


def _of_runs(runs: Sequence[Run]) -> tuple[str, dict[str, str]]:
    configs = [run.config for run in runs]
    models = listed(dict.fromkeys(PurePath(config.model).name for config in configs))
    option = _option_words(configs)
    subject = f"{models} on {listed(dict.fromkeys(run.graph.name for run in runs))}"
    device = "cpu" if all(config.device == "cpu" for config in configs) else "cuda"
    depths = sorted(run.depth for run in runs if run.definition.uses_depth)
    own = "".join(dict.fromkeys(config.strategy for config in configs if is_own(config.strategy)))
    rest = [name for name in RunConfig.names() if name not in (*_OF_RUNS, *_WORDED_APART)]
    details = {
        "device": "CPU" if device == "cpu" else "GPU",
        "strategy": _word("{}", (run.strategy for run in runs), DEFAULT_LISTS["strategy"]),
        "depth": _word("depth {}", depths, DEFAULT_LISTS["depth"]),
        **{name: option(name, f"{name.replace('_', ' ')} {{}}") for name in rest},
        "steps": _word("{} steps", (run.steps for run in runs), [DEFAULT_STEPS[device]]),
        "repeats": _word("{} repeats", [max(len(run.seconds) for run in runs)]),
        "size": _word("{} events", (run.graph.events for run in runs)),
        "graph": _word("graph {}", (run.graph.fingerprint[:6] for run in runs)),
        "time_scale": option("time_scale", "time scale {}"),  # it follows from the graph, unless it is given
        "accuracy": _word("{} accuracy steps", (run.ap_steps for run in runs)),
        "own": own and f"strategy {hashlib.sha256(own.encode(errors='replace')).hexdigest()[:6]}",
    }
    return _join(subject, (option(name, words) for name, words in _OF_RUNS.items())), details


def _of_kernels(profile: KernelProfile) -> tuple[str, dict[str, str]]:
    config, graph = profile.config, profile.graph

    def option(name: str, words: str) -> str:
        return _word(words, [getattr(config, name)], [getattr(KernelConfig, name)])

    device = "cpu" if config.device == "cpu" else "cuda"
    details = {
        "device": "CPU" if device == "cpu" else "GPU",
        "repeats": _word("{} repeats", [config.repeats], [DEFAULT_REPEATS[device]]),
        "size": f"{graph.edges} edges",
        "graph": f"graph {graph.fingerprint[:6]}",
        **{name: option(name, f"{name} {{}}") for name in ("threads", "seed")},
    }
    subject = f"{config.model} attention on {graph.name}"
    return _join(subject, (option(name, words) for name, words in _OF_KERNELS.items())), details


def _word(words: str, values: Iterable[Any], default: Sequence[Any] = ()) -> str:
    given = [value for value in dict.fromkeys(values) if value is not None]
    return "" if not given or given == list(default) else words.format(listed(map(str, given)))


def _join(subject: str, settings: Iterable[str]) -> str:
    return ", ".join([subject, *filter(None, settings)])


def _local_time(created: str) -> str:
    try:
        return f"{datetime.fromisoformat(created).astimezone():%d %b %H:%M}"
    except (ValueError, OverflowError, OSError):
        return ""
