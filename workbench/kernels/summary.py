"""The top of the page: where the profile came from, and its answer."""

import streamlit as st

from engine.profile.kernel_config import TOLERANCES
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import BASELINE, ScheduleRun
from engine.report.schedule_table import MISSING, clause, fastest, ratio_text
from engine.util.words import byte_size, milliseconds, pluralise
from workbench.store.library import Entry
from workbench.widgets import layout
from workbench.widgets.markup import escape


def provenance(entry: Entry, profile: KernelProfile) -> None:
    graph, config = profile.graph, profile.config
    facts = [
        f"**{escape(graph.name)}**, {pluralise(graph.nodes, 'node')}, {pluralise(graph.edges, 'edge')}",
        f"{config.model}, {pluralise(config.heads, 'head')} of {config.width}, {config.dtype}",
    ]
    layout.provenance(entry, profile, config.device != "cpu", facts)


def headline(profile: KernelProfile) -> None:
    runs = {run.name: run for run in profile.schedules}
    chosen = runs[profile.chosen]
    st.markdown(f"{_verdict(chosen, fastest(profile))} Why: {escape(clause(profile.chosen_reason))}")
    if chosen.reason is None:
        layout.metrics(_figures(chosen, runs.get(BASELINE), TOLERANCES[profile.config.dtype]))


def _verdict(chosen: ScheduleRun, best: ScheduleRun | None) -> str:
    picks = f"auto picks {escape(chosen.name)}"
    if best is None or not (chosen.correct and chosen.train_ms and best.train_ms):
        return f"**{picks}, which {'failed its check' if chosen.reason is None else 'could not run'}.**"
    if chosen is best:
        return f"**{picks}, which is the fastest here.**"
    lag = chosen.train_ms / best.train_ms - 1
    behind = "is within 1% of" if lag < 0.01 else f"takes {lag:.0%} longer than"
    return f"**{picks}, which {behind} the fastest here, {escape(best.name)}.**"


def _figures(
    chosen: ScheduleRun, baseline: ScheduleRun | None, tolerance: float
) -> list[tuple[str, str, str | None]]:
    baseline_ms, baseline_bytes = (baseline.train_ms, baseline.peak_bytes) if baseline else (None, None)
    memory_note = None if baseline_bytes is None else f"{BASELINE} {byte_size(baseline_bytes)}"
    return [
        (
            f"Speedup over {BASELINE}",
            MISSING if chosen.speedup is None else ratio_text(chosen.speedup),
            f"{BASELINE} {'cannot run' if baseline_ms is None else milliseconds(baseline_ms)}",
        ),
        (
            "Forward plus backward",
            MISSING if chosen.train_ms is None else milliseconds(chosen.train_ms),
            None if chosen.forward_ms is None else f"forward alone {milliseconds(chosen.forward_ms)}",
        ),
        (
            "Peak memory",
            MISSING if chosen.peak_bytes is None else byte_size(chosen.peak_bytes),
            "measured only on a GPU" if chosen.peak_bytes is None else memory_note,
        ),
        ("Error against float64", f"{chosen.error:.1e}", f"{tolerance:.0e} is allowed"),
    ]
