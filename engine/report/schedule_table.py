"""A kernel profile's figures as text, for the command and the app. A missing figure is a dash."""

import math
import re
from collections.abc import Callable
from typing import Any

from engine.analysis.workloads import listed
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import ScheduleRun
from engine.util.words import byte_size, three_digits

MISSING = "–"


def ratio_text(ratio: float) -> str:
    return f"{three_digits(ratio)}×"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "Forward ms": ("forward_ms", three_digits),
    "Train ms": ("train_ms", three_digits),
    "Speedup": ("speedup", ratio_text),
    "Peak memory": ("peak_bytes", byte_size),
    "Error": ("error", "{:.1e}".format),
    "Bandwidth": ("bandwidth_share", "{:.0%}".format),
    "Imbalance": ("imbalance", ratio_text),
}


def schedule_table(profile: KernelProfile) -> dict[str, dict[str, str]]:
    """Schedule → column → text."""
    return {
        run.name: {
            title: MISSING if (value := getattr(run, name)) is None else show(value)
            for title, (name, show) in _COLUMNS.items()
        }
        for run in profile.schedules
    }


def refusals(profile: KernelProfile) -> list[str]:
    """A sentence for each reason why some schedules could not run."""
    names: dict[str, list[str]] = {}
    for run in profile.schedules:
        if run.reason is not None:
            names.setdefault(run.reason, []).append(run.name)
    sentences = []
    for reason, refused in names.items():
        why = re.sub(r"^It\b", "Each", reason) if len(refused) > 1 else reason
        sentences.append(f"{listed(refused)} cannot run: {clause(why)}")
    return sentences


def clause(reason: str) -> str:
    """A reason as it reads after a colon."""
    first, space, rest = reason.removesuffix(".").partition(" ")
    return f"{first.lower() if first.istitle() else first}{space}{rest}."


def fastest(profile: KernelProfile) -> ScheduleRun | None:
    """Of the schedules that passed their check, forward plus backward."""
    correct = [run for run in profile.schedules if run.correct]
    return min(correct, key=lambda run: run.train_ms or math.inf, default=None)


def check_note(profile: KernelProfile) -> str:
    graph = profile.graph
    scope = "the whole graph"
    if profile.checked_edges < graph.edges:
        scope = (
            f"a sample: the {profile.checked_edges:,} edges into {profile.checked_targets:,} of the "
            f"{graph.nodes:,} nodes"
        )
    return f"Error is the worst of the output and the gradients, against float64 on {scope}."


def bandwidth_note(profile: KernelProfile) -> str:
    return (
        f"Bandwidth is the {byte_size(profile.forward_bytes + profile.backward_bytes)} of rows that forward "
        f"and backward gather and stream, over their time, as a share of the "
        f"{byte_size(profile.copy_bytes_per_second)}/s that a large copy reached. Cache hits can take it "
        "past 100%."
    )


IMBALANCE_NOTE = "Imbalance is the edges of the busiest unit of parallel work over those of the mean unit."
