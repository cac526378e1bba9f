"""Two traces side by side: a program before a change and after it."""

from dataclasses import dataclass, field

import pandas as pd

from engine.analysis.trace.explain import TraceExplanation
from engine.analysis.trace.predict import TracePrediction
from engine.errors import InputError
from engine.util.words import milliseconds


@dataclass(frozen=True, eq=False)
class TraceDifference:
    """Times are ms a step, or ms of the whole trace where neither has steps."""

    before_ms: float
    after_ms: float
    causes: pd.DataFrame = field(repr=False)
    """cause, before_ms, after_ms, change_ms: on the critical path, the largest change first."""
    operators: pd.DataFrame = field(repr=False)
    """operator, and the same three for its time on the host and on the GPU together."""
    summary: str


def subtract_traces(before: TraceExplanation, after: TraceExplanation) -> TraceDifference:
    first, second = (_require_pace(each, before.steps) for each in (before, after))
    causes = _line_up("cause", pd.Series(before.critical_path), pd.Series(after.critical_path))
    totals = (
        each.operators.set_index("operator")[["host_ms", "gpu_ms"]].sum(axis=1) for each in (before, after)
    )
    what = "A step takes" if before.steps else "The trace takes"
    pace = f"{first / second:.2f}× as fast" if second <= first else f"{second / first:.2f}× as slow"
    summary = f"{what} {milliseconds(second)}, where it took {milliseconds(first)}: {pace}."
    if (largest := causes.iloc[0])["change_ms"]:
        amount, direction = (
            milliseconds(abs(largest["change_ms"])),
            "less" if largest["change_ms"] < 0 else "more",
        )
        summary += f" The largest change is in “{largest['cause']}”: {amount} {direction}."
    return TraceDifference(first, second, causes, _line_up("operator", *totals), summary)


def check_prediction(prediction: TracePrediction, after: TraceExplanation) -> tuple[float, float]:
    """What happened, in ms; and the error as a share of that, negative where the prediction was too fast."""
    real = _require_pace(after, prediction.steps)
    return real, prediction.ms / real - 1


def _require_pace(explanation: TraceExplanation, other_steps: int | None) -> float:
    if explanation.replayer is None:
        raise InputError(f"These traces cannot be compared. {explanation.notes[-1]}")
    if (explanation.steps is None) != (other_steps is None):
        raise InputError("These traces cannot be compared: steps were found in only one of them.")
    return explanation.replayer.ms


def _line_up(column: str, before: pd.Series, after: pd.Series) -> pd.DataFrame:
    both = pd.DataFrame({"before_ms": before, "after_ms": after}, dtype="float64").fillna(0)
    both["change_ms"] = both["after_ms"] - both["before_ms"]
    return both.sort_values("change_ms", key=abs, ascending=False).reset_index(names=column)
