"""The top of the page: the answer, what it is about, what to do next, and where it came from."""

from engine.profile.kernel_profile import KernelProfile
from engine.report import schedule_table as words
from engine.report.schedule_verdict import (
    LAYERS,
    auto_note,
    better_than_auto,
    rank_schedules,
    schedule_verdict,
)
from engine.strategies.schedules import SCHEDULES, SCORES
from engine.util.words import milliseconds, pluralise
from workbench.store.library import Entry
from workbench.widgets import layout
from workbench.widgets.markup import escape


def show_summary(entry: Entry, profile: KernelProfile) -> None:
    graph, config, verdict = profile.graph, profile.config, schedule_verdict(profile)
    layout.verdict(f"**{escape(verdict.gist)}**{escape(verdict.why)}")
    facts = [
        f"**{escape(graph.name)}**, {pluralise(graph.edges, 'edge')}",
        SCORES[config.model].partition(":")[0],
    ]
    layout.provenance(entry, profile, config.device != "cpu", facts, list(map(escape, _method(profile))))
    _show_next_step(profile)


def _show_next_step(profile: KernelProfile) -> None:
    if not rank_schedules(profile):
        layout.next_step("Lower **Heads** or **Width of a head**, or choose float32, and press **Run**.")
        return
    advice = f"Replace PyTorch Geometric's layer with `from engine.nn import {LAYERS[profile.config.model]}`."
    advice += f" {escape(auto_note(profile))}"
    if (better := better_than_auto(profile)) and better.name in SCHEDULES:
        advice += f' So pass `schedule="{better.name}"`.'
    layout.next_step(advice)


def _method(profile: KernelProfile) -> list[str]:
    graph, config = profile.graph, profile.config
    clock = f"by the wall clock, on {pluralise(config.threads or 1, 'thread')}"
    if config.device != "cpu":
        clock = "on the GPU, as replayed CUDA graphs with its cache emptied"
    repeats = pluralise(config.repeats or 1, "repeat")
    prepare = "too little to measure" if profile.prepare_ms is None else milliseconds(profile.prepare_ms)
    return [
        f"One layer, with {pluralise(config.heads, 'head')} of {config.width} random {config.dtype} features "
        f"on {pluralise(graph.nodes, 'node')}. Times are medians of {repeats}, with the schedules taking "
        f"turns, timed {clock}. Forward is also timed alone, and backward is drawn as the rest.",
        f"Sorting the graph's edges took {prepare}. It happens once, and no other time includes it.",
        words.check_note(profile),
        *words.refusals(profile),
    ]
