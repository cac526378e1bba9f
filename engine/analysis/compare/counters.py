"""Sums up a run's NVML and host counters. What was not measured is `None`, never zero."""

from collections.abc import Sequence

import pandas as pd

from engine.analysis.workloads import predicted
from engine.profile.run import COUNTERS, Run

# Memory matters at its highest; the rest matter on average.
_PEAKS = ("gpu_memory", "host_memory")
_ENERGY = "gpu_energy"
# NVML gives these as means over the last second, or less.
_TRAILING_SECONDS = {"gpu_power": 1.0, "gpu_utilisation": 1.0}
# A tick of the energy counter is seen up to 0.05 s late, which over this long is an error of 5%.
_LEAST_ENERGY_SECONDS = 1.0


def samples(run: Run, name: str) -> pd.DataFrame:
    """Those that cover the run alone, and nothing of the time before it."""
    named = run.counters[run.counters["name"] == name]
    return named[named["seconds"] >= _TRAILING_SECONDS.get(name, 0)].sort_values("seconds")


def measured_counters(runs: Sequence[Run]) -> list[str]:
    return [name for name in COUNTERS if any(len(samples(run, name)) for run in runs)]


def counter_mean(run: Run, name: str) -> float | None:
    values = samples(run, name)["value"]
    return float(values.mean()) if len(values) else None


def millijoules_per_step(run: Run) -> float | None:
    """The energy counter's slope in the counter pass, times the timed step."""
    energy = samples(run, _ENERGY)
    # The counter ticks only 10 times a second, so the slope is taken from one tick to another.
    ticks = energy[energy["value"].diff() > 0]
    if len(ticks) < 2:
        return None
    rise = ticks.iloc[-1][["value", "seconds"]] - ticks.iloc[0][["value", "seconds"]]
    if rise["seconds"] < _LEAST_ENERGY_SECONDS:
        return None
    return float(rise["value"] / rise["seconds"]) * run.ms_per_step


def microjoules_per_event(run: Run) -> float | None:
    """`None` where `why_no_energy` has a reason."""
    per_step = millijoules_per_step(run)
    if per_step is None or run.config.workers > 1:
        return None
    return 1e3 * per_step * run.steps / run.events


def why_no_energy(run: Run) -> str | None:
    if microjoules_per_event(run) is not None:
        return None
    if run.config.device == "cpu":
        return "Energy is not measured on a CPU."
    if run.config.workers > 1:
        return "Energy is not given for several workers, since only the first one's GPU is read."
    if samples(run, _ENERGY).empty:
        return "No energy counter was read: counters were turned off, or this GPU, or part of one, has none."
    return f"Energy was read for under {_LEAST_ENERGY_SECONDS:g} s, which is too short to measure it."


def energy_unit(runs: Sequence[Run]) -> str:
    """A snapshot model predicts links or node signals, and those count as its events."""
    each = {"events": "an event", "links": "a link", "node signals": "a node signal"}
    return "µJ " + " or ".join(dict.fromkeys(each[predicted(run)] for run in runs))


def counter_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row a run, and a column for each counter that any of them has."""
    columns: dict[str, list[float | None]] = {}
    for name in measured_counters(runs):
        title, unit = COUNTERS[name]
        if name == _ENERGY:
            columns[f"{title} (mJ a step)"] = [millijoules_per_step(run) for run in runs]
            columns[f"{title} ({energy_unit(runs)})"] = [microjoules_per_event(run) for run in runs]
        elif name in _PEAKS:
            columns[f"{title}, peak ({unit})"] = [samples(run, name)["value"].max() for run in runs]
        else:
            columns[f"{title} ({unit})"] = [counter_mean(run, name) for run in runs]
    return pd.DataFrame(columns, index=pd.Index([run.label for run in runs], name="Run"), dtype="float64")
