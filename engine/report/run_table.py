"""A profile's runs as tables."""

from collections.abc import Sequence

import pandas as pd

from engine.analysis.compare.accuracy import ap_change
from engine.analysis.compare.speedups import EXACTNESS
from engine.analysis.workloads import listed, predicted
from engine.config import EVALUATION_OPTIONS, applies
from engine.profile.run import Run

AP_CHANGE = "AP change (points)"
RECORDED_STEP = "Step in timeline (ms)"
COLUMN_NOTES = {
    "Step (ms)": "The time that one training step takes. Lower is better.",
    "Speedup": "How many times as fast as the baseline. Higher is better.",
    "Exact": "Whether the run is meant to train the same model as the plain loop.",
    AP_CHANGE: "Average precision less the baseline's, out of 100. Higher is better.",
    "95% low": "With 95% confidence, the true speedup lies between this and the next column.",
    RECORDED_STEP: "A step in the one extra pass that recorded the timeline. Noise can make it the shorter.",
    "Setup (s)": "Compiling and warming up, which no other time includes.",
    "GPU shared": "Whether another program was using the GPU, which spoils timings.",
}
_UNITS = {"timeout": " (s)", "cache": " (MiB)"}
_FOR_WORKERS = ("partition", "backend", "timeout")


def run_table(runs: Sequence[Run]) -> pd.DataFrame:
    """What was measured of each run. What was not is null."""
    rates = dict.fromkeys(map(_rate_name, runs))
    all_exact = all(run.exact for run in runs)
    return pd.DataFrame(
        {
            "Run": run.label,
            "Step (ms)": run.ms_per_step,
            **rates,
            _rate_name(run): run.events / run.steps / run.ms_per_step * 1e3,
            "Speedup": run.speedup,
            **({} if all_exact else {"Exact": "yes" if run.exact else "no", AP_CHANGE: ap_change(run)}),
            "95% low": run.interval[0],
            "95% high": run.interval[1],
            RECORDED_STEP: None if run.traced_seconds is None else run.traced_seconds * 1e3 / run.steps,
            "Setup (s)": run.setup_seconds,
            **({} if run.contended is None else {"GPU shared": "yes" if run.contended else "no"}),
        }
        for run in runs
    ).set_index("Run")


def _rate_name(run: Run) -> str:
    """Rates of different things get different columns, so that nobody compares them."""
    return f"{predicted(run).capitalize()} a second"


def settings(runs: Sequence[Run]) -> tuple[dict[str, object], pd.DataFrame]:
    """The settings that all runs share, and a table of those that differ. A run has only those it uses."""
    # The first two are in every label; the rest are unused.
    named = ("strategy", "depth", *EVALUATION_OPTIONS)
    table = pd.DataFrame(
        [
            {
                "graph": run.graph.name,
                **{
                    name.replace("_", " ") + _UNITS.get(name, ""): value
                    for name, value in vars(run.config).items()
                    if name not in named and value is not None and _has_meaning(name, run)
                },
                "steps": run.steps,
                "first step ends at snapshot" if run.config.on_snapshots else "first batch": run.first_batch,
                "repeats": len(run.seconds),
            }
            for run in runs
        ],
        index=pd.Index([run.label for run in runs], name="Run"),
    ).convert_dtypes()  # whole numbers stay whole beside missing ones
    same = table.nunique(dropna=False) == 1
    return table.loc[:, same].iloc[0].to_dict(), table.loc[:, ~same]


def _has_meaning(name: str, run: Run) -> bool:
    return applies(name, run.config.model) and (run.config.distributed or name not in _FOR_WORKERS)


def accuracy_table(runs: Sequence[Run]) -> pd.DataFrame:
    """The inexact runs among a profile's, each after its baseline. AP is in points."""
    shown = {other.label: other for run in runs if not run.exact for other in (runs[run.baseline], run)}
    return pd.DataFrame(
        [
            (run.speedup, ap_change(run), None if run.ap is None else 100 * run.ap, run.ap_steps)
            for run in shown.values()
        ],
        pd.Index(list(shown), name="Run"),
        ["Speedup", AP_CHANGE, "AP", "Steps trained"],
        dtype="float64",
    )


def exactness_note() -> str:
    limits = listed(
        f"{limit:.5f}".rstrip("0") + f" over the first {steps} steps" for steps, limit in EXACTNESS
    )
    return (
        "The loss gap is the largest difference between a run's loss and the baseline's at the same step. "
        f"A run matches if that stays within {limits}, which allows for rounding."
    )


def exactness_table(runs: Sequence[Run]) -> pd.DataFrame:
    """Whether each of a profile's runs trained the same model as its baseline."""
    rows: list[tuple[str, float | None, str]] = []
    for run in runs:
        if run is runs[run.baseline]:
            rows.append((run.label, None, "baseline"))
        else:
            differs = "DIFFERS" if run.exact and runs[run.baseline].exact else "differs, by design"
            check = {True: "matches", False: differs, None: "not comparable"}[run.matches]
            rows.append((run.label, run.loss_gap, check))
    return pd.DataFrame(rows, columns=["Run", "Loss gap", "Check"]).set_index("Run")
