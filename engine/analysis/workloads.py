"""Plain words for what a profile's runs trained, whichever kinds of model it mixes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from engine.config import applies
from engine.profile.run import Run

_STEP_WORDS = {
    "batch_size": "batch {}",
    "window": "window {}",
    "stride": "stride {}",
    "snapshots": "{} snapshot{s} a step",
}


def predicted(run: Run) -> str:
    """What `Run.events` counts."""
    if not run.config.on_snapshots:
        return "events"
    return "node signals" if run.graph.task == "signals" else "links"


def graph_sizes(runs: Sequence[Run]) -> dict[str, str]:
    """Each graph's name → its size, as its runs' models see it."""
    sizes = defaultdict(list)
    for graph in (run.graph for run in runs):
        count = f"{graph.events:,} events" if graph.snapshots is None else f"{graph.snapshots:,} snapshots"
        sizes[graph.name].append(count)
    return {name: " or ".join(dict.fromkeys(counts)) for name, counts in sizes.items()}


def step_facts(runs: Sequence[Run]) -> list[str]:
    """The models, what a step of each takes, and the workers that share it."""
    facts = [listed(dict.fromkeys(run.config.model for run in runs))]
    for name, words in _STEP_WORDS.items():
        values = {getattr(run.config, name) for run in runs if applies(name, run.config.model)} - {None}
        if values:
            facts.append(_worded(words, sorted(values)))
    if (workers := sorted({run.config.workers for run in runs})) != [1]:
        facts.append(_worded("{} workers", workers))
    return facts


def baseline_names(baselines: Sequence[Run]) -> list[str]:
    """For each baseline, whatever tells its runs from the other baselines'."""
    facts = [
        {"graph": run.graph.name, "model": run.config.model}
        | {
            name: _worded(_STEP_WORDS[name], [value])
            for name in ("window", "stride", "snapshots")
            if applies(name, run.config.model) and (value := getattr(run.config, name)) is not None
        }
        for run in baselines
    ]
    varying = {name for each in facts for name in each if len({f[name] for f in facts if name in f}) > 1}
    return [", ".join(each[name] for name in each if name in varying) or each["graph"] for each in facts]


def listed(names: Iterable[str]) -> str:
    *others, last = list(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _worded(words: str, values: Sequence[int | str]) -> str:
    text = listed(f"{value:,}" if isinstance(value, int) else value for value in values)
    return words.format(text, s="s" * (text != "1"))
