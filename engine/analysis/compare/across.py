"""Compares runs of several profiles, whose repeats did not take turns and whose conditions may differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.compare.speedups import CONFIDENCE, NO_INTERVAL, Speedup, speedup
from engine.analysis.machines import processor
from engine.analysis.workloads import listed
from engine.config import applies
from engine.profile.profile import Profile
from engine.profile.run import Run

_WORKLOAD = (
    *("model", "batch_size", "window", "stride", "snapshots", "dim", "heads", "neighbours"),
    *("seed", "learning_rate", "dropout"),
)


@dataclass(frozen=True, eq=False)
class Chosen:
    tag: str
    """A short name that all runs of its profile share, and no others."""
    profile: Profile
    run: Run


def step_interval(run: Run) -> tuple[float, float]:
    """Milliseconds: Student's interval on the log of the run's own repeats."""
    margin = _margin(_log_steps(run))
    return run.ms_per_step / margin, run.ms_per_step * margin


def step_ratio(first: Chosen, other: Chosen) -> Speedup:
    """The first's step time over the other's. Only repeats of one profile can be paired."""
    before, after = _log_steps(first.run), _log_steps(other.run)
    if first.tag == other.tag and len(before) == len(after):
        return speedup(np.exp(-before).tolist(), np.exp(-after).tolist())
    ratio, margin = first.run.ms_per_step / other.run.ms_per_step, _margin(before, after)
    return Speedup(ratio, ratio / margin, ratio * margin)


def judge_across(chosen: Sequence[Chosen]) -> str:
    """One sentence on the quickest of the others, against the first."""
    first, *others = chosen
    best = min(others, key=lambda each: each.run.ms_per_step)
    ratio, ahead, behind = step_ratio(first, best), best.run, first.run
    if ratio.high < 1:
        ahead, behind = behind, ahead
    elif not ratio.low > 1:
        return f"No run's step is clearly shorter than that of {first.run.label}."
    times = behind.ms_per_step / ahead.ms_per_step
    return f"{ahead.label} has the shortest step: {behind.label} takes {times:.2f}× as long."


def across_table(chosen: Sequence[Chosen]) -> pd.DataFrame:
    """A row for each run, against the first."""
    rows = []
    for each in chosen:
        run = each.run
        against: list[object] = [None, None, None, "reference"]
        if each is not chosen[0]:
            ratio = step_ratio(chosen[0], each)
            word = "shorter" if ratio.low > 1 else "longer" if ratio.high < 1 else "no clear difference"
            against = [*ratio, f"unclear: {NO_INTERVAL}" if math.isnan(ratio.low) else word]
        rows.append((run.label, run.ms_per_step, *step_interval(run), *against))
    columns = [
        "Run",
        "Step (ms)",
        "Step low (ms)",
        "Step high (ms)",
        "Ratio",
        "Ratio low",
        "Ratio high",
        "Its step is",
    ]
    return pd.DataFrame(rows, columns=columns).set_index("Run")


def mismatches(chosen: Sequence[Chosen]) -> dict[str, list[str]]:
    """Hardware, versions, graph or workload → each thing of that kind that differs, and how."""
    conditions = [_conditions(each) for each in chosen]
    found: dict[str, list[str]] = {}
    for kind, name in dict.fromkeys(key for each in conditions for key in each):
        holders: dict[object, list[Chosen]] = {}
        for each, own in zip(chosen, conditions, strict=True):
            if (kind, name) in own:
                holders.setdefault(own[kind, name], []).append(each)
        if len(holders) > 1:
            values = [f"{value} in {_naming(group, chosen)}" for value, group in holders.items()]
            found.setdefault(kind, []).append(f"{name} {', but '.join([', '.join(values[:-1]), values[-1]])}")
    return {kind: [line.strip() for line in lines] for kind, lines in found.items()}


def _conditions(chosen: Chosen) -> dict[tuple[str, str], object]:
    machine, run = chosen.profile.machine, chosen.run
    config, graph = run.config, run.graph
    workload = {name: getattr(config, name) for name in _WORKLOAD if applies(name, config.model)}
    workload |= {"timed steps": run.steps, "first batch": run.first_batch}
    return {
        ("hardware", ""): "no GPU used" if config.device == "cpu" else machine.gpu or "an unnamed GPU",
        ("hardware", "host"): processor(machine),
        ("versions", "platform"): machine.platform,
        **{("versions", name): str(version) for name, version in machine.versions.items()},
        # By fingerprint, since one graph may have two names, and two graphs one.
        ("graph", "fingerprint"): str(graph.fingerprint)[:12],
        ("graph", "edge features"): graph.edge_features,
        **{("workload", name.replace("_", " ")): value for name, value in workload.items()},
    }


def _naming(group: Sequence[Chosen], chosen: Sequence[Chosen]) -> str:
    """A profile's tag stands for its runs where the group has them all."""
    split = {each.tag for each in chosen if each not in group}
    return listed(dict.fromkeys(f"“{each.run.label}”" if each.tag in split else each.tag for each in group))


def _log_steps(run: Run) -> np.ndarray:
    return np.log(np.array(run.seconds) / run.steps)


def _margin(*samples: np.ndarray) -> float:
    """The factor each way of an interval on one mean of logs, or Welch's on the difference of two."""
    from scipy.special import stdtrit  # slow to import

    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() == 1:
        return math.nan
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    if not variances.any():
        return 1.0
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return float(np.exp(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variances.sum())))
