"""A kernel profile's figures as text, for the command and the app. A missing figure is a dash."""

import re
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from engine.analysis.graph.attention_bytes import bandwidth_share, least_bytes
from engine.analysis.workloads import listed
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import BASELINE, ScheduleRun
from engine.util.words import byte_size, three_digits

MISSING = "–"
EVEN = 1.05
"""An imbalance below this is none."""
SPEEDUP_NOTE = f"A speedup is how many times as fast as {BASELINE}, plain PyTorch, a schedule trains."
MEMORY_NOTE = "Peak memory is what forward plus backward allocates, beyond its inputs and the graph."


def ratio_text(ratio: float) -> str:
    return f"{three_digits(ratio)}×"


def percent_text(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else "<1%"


def balance_text(imbalance: float) -> str:
    return "even" if imbalance < EVEN else f"{ratio_text(imbalance)} mean"


def busiest_load(run: ScheduleRun) -> int | None:
    return int(run.loads["edges"].max()) if len(run.loads) else None


def on_its_device(profile: KernelProfile) -> list[ScheduleRun]:
    """A CPU has no use for the schedules that only a GPU runs."""
    on_gpu = profile.config.device != "cpu"
    return [r for r in profile.schedules if on_gpu or not r.reason or r.name in (BASELINE, profile.chosen)]


def schedule_table(profile: KernelProfile) -> dict[str, dict[str, str]]:
    """Schedule → column → text. A column with no figure is left out."""
    columns: dict[str, tuple[Callable[[ScheduleRun], Any], Callable[[Any], str]]] = {
        "Forward ms": (attrgetter("forward_ms"), three_digits),
        "Train ms": (attrgetter("train_ms"), three_digits),
        "Speedup": (attrgetter("speedup"), ratio_text),
        "Peak memory": (attrgetter("peak_bytes"), byte_size),
        "Error": (attrgetter("error"), "{:.1e}".format),
        "Bandwidth": (partial(bandwidth_share, profile), percent_text),
        "Busiest load": (attrgetter("imbalance"), balance_text),
    }
    runs = on_its_device(profile)
    return {
        run.name: {
            title: MISSING if (value := read(run)) is None else show(value)
            for title, (read, show) in columns.items()
            if any(read(each) is not None for each in runs)
        }
        for run in runs
    }


def table_notes(profile: KernelProfile) -> list[str]:
    return [
        f"Train is forward plus backward. {SPEEDUP_NOTE}",
        check_note(profile),
        bandwidth_note(profile),
        balance_note(profile),
    ]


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
    least = least_bytes(profile.graph.nodes, profile.graph.edges, profile.config)
    return (
        f"Bandwidth is how near a schedule comes to the memory's limit. At 100% it would take only as long "
        f"as moving the {byte_size(least)} of features, gradients and edges once, at the "
        f"{byte_size(profile.copy_bytes_per_second)}/s of a plain copy."
    )


def parallel_unit(profile: KernelProfile) -> str:
    return "thread" if profile.config.device == "cpu" else "thread group"


def balance_note(profile: KernelProfile) -> str:
    unit = parallel_unit(profile)
    return (
        f"A {unit}'s load is the edges that it sums in the forward pass. The pass ends when the busiest "
        f"{unit} does, so even loads are best."
    )
