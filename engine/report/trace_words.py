"""What the app and the report both say of a trace. The words are plain text, and hold users' names."""

import dataclasses
from collections.abc import Mapping

import pandas as pd

from engine.analysis.trace.advice import Advice
from engine.analysis.trace.explain import TraceExplanation
from engine.analysis.trace.layout import Layout
from engine.profile.trace_profile import TraceProfile
from engine.util.words import milliseconds, pluralise

NO_ADVICE = "None of the changes that can be predicted gains 3% or more."
TITLES = {
    "range": "Range",
    "lane": "Lane",
    "kernel": "Kernel or copy",
    "operator": "Operator",
    "cause": "Cause",
    "line": "Line",
    "device": "GPU",
    "full_name": "Full name",
    "calls": "Calls",
    "ms": "Time (ms)",
    "share": "Share",
    "host_ms": "Host (ms)",
    "own_ms": "Host, outside inner ranges (ms)",
    "gpu_ms": "GPU (ms)",
    "busy_ms": "Busy (ms)",
    "idle_ms": "Idle (ms)",
    "busy_share": "Busy share",
    "span_ms": "First work to last (ms)",
    "compute_ms": "Compute (ms)",
    "communication_ms": "Communication (ms)",
    "overlap_ms": "Overlap (ms)",
    "before_ms": "Before (ms)",
    "after_ms": "After (ms)",
    "change_ms": "Change (ms)",
}
"""Of the columns of a trace's tables."""

_SOURCES = {"nsight": "from Nsight Systems", "torch.profiler": "from torch.profiler"}


def list_facts(trace: TraceProfile, found: TraceExplanation) -> list[str]:
    facts = [pluralise(found.steps, "step") if found.steps else f"{milliseconds(found.summary.wall_ms)} long"]
    facts += [f"{count} processes"] if (count := trace.spans["process"].nunique()) > 1 else []
    return [*facts, _SOURCES.get(trace.source, "recorded by dgnn")]


def name_unit(found: TraceExplanation) -> str:
    return "ms a step" if found.steps else "ms"


def describe_gain(advice: Advice) -> str:
    pace = "" if advice.ms_per_step is None else f", at {milliseconds(advice.ms_per_step)} a step"
    return f"{advice.speedup:.2f}× as fast{pace}"


def describe_error(error: float) -> str:
    """Of a predicted time, as a share of the real one."""
    return "within 1%" if abs(error) < 0.01 else f"{abs(error):.0%} too {'long' if error > 0 else 'short'}"


def describe_pace(layout: Layout) -> str:
    return milliseconds(layout.step_ms) + " a step" * (layout.loop.program.steps is not None)


def describe_explained(layout: Layout) -> str:
    """For the heading of `lay_out_explained`'s timeline."""
    is_lightened = layout.loop.program.trace.unprofiled_ms is not None
    how = "with the profiler's own cost taken out" if is_lightened else "as recorded"
    return f"{describe_pace(layout)}, {how}"


def tabulate_times(times: Mapping[str, float], column: str, found: TraceExplanation) -> pd.DataFrame:
    """With each one's share of the step."""
    table = pd.DataFrame(times.items(), columns=[column, "ms"])
    return table.assign(share=table["ms"] / sum(found.critical_path.values()))


def tabulate_gpus(found: TraceExplanation) -> pd.DataFrame:
    return pd.DataFrame(map(dataclasses.asdict, found.gpus))
