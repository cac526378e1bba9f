"""The top of the page: the verdict, where the result came from, and what to do next."""

import re

import streamlit as st

from engine.analysis.compare.accuracy import AP_NOTE, cost_words, speedup_words
from engine.analysis.compare.depth import depth_note, families
from engine.analysis.compare.headline import Headline, headlines, run_name, verdict
from engine.analysis.compare.speedups import interval_words
from engine.analysis.workloads import baseline_names, graph_sizes, step_facts
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.util.words import byte_size, milliseconds
from workbench.compare.advice import app_verdict
from workbench.store.commands import train_command
from workbench.store.library import Entry
from workbench.widgets import layout, url
from workbench.widgets.command import show_command
from workbench.widgets.markup import escape

_METHOD = (
    "The runs take turns at the same steps, several times over, and the speedups come from those timings. "
    "The timelines come from one more pass, which records every stage, so a step in them may be a little "
    "longer or shorter."
)
_FIRST_EPOCH = (
    "These are a first epoch's figures, since each timed pass starts with an empty cache. "
    "The Redundancy tab shows what later epochs save."
)


def summarise(entry: Entry, profile: Profile) -> Headline:
    """It returns the answer for the graph and model that the reader has chosen."""
    answers = headlines(profile.runs)
    for wrong in (each for each in answers if each.differing):
        on = f" on {wrong.baseline.graph.name}" * (len(answers) > 1)
        st.error(f"**Wrong result{escape(on)}.** {escape(wrong.sameness)}")
    answer = _pick_headline(answers)
    layout.verdict(f"**{escape(_spell_depth(answer.sentence))}**")
    facts = [f"**{escape(name)}**, {size}" for name, size in graph_sizes(profile.runs).items()]
    facts += map(escape, step_facts(profile.runs))
    if len(answer.checked) == len(profile.runs) - 1 > 0 and not answer.differing:
        facts.append("all runs' losses agree")
    on_gpu = any(run.config.device != "cpu" for run in profile.runs)
    layout.provenance(entry, profile, on_gpu, facts, list(map(escape, _notes(answer))))
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", key="next-row"):
        layout.next_step(_next_step(entry, answer))
        if _has_winner(answer):
            _show_training(entry, profile, answer.winner)
    return answer


def reasons(profile: Profile, answer: Headline) -> None:
    """For below the picture: what limits the winner, why depth adds little, and what inexact runs cost."""
    why = app_verdict(answer.winner, profile)
    points = [f"**What limits {_name(answer.winner)}.** {escape(why.finding)}"] * (why.bound is not None)
    # Only the fastest run's family is explained: a note for each would bury the answer.
    family = next(family for family in families(profile.runs) if answer.fastest in family.runs)
    if note := depth_note(family, profile.machine.cores):
        points.append(f"**Working ahead.** {escape(note)}")
    if answer.inexact:
        costs = (
            f"{_name(run)} gives {run.speedup:.2f}×, with {cost_words([run])}."
            for run in answer.fastest_inexact
        )
        points.append(f"**Not ranked.** {' '.join(costs)} {AP_NOTE}")
    if points:
        st.markdown("\n".join(f"- {point}" for point in points))


def _pick_headline(answers: list[Headline]) -> Headline:
    if len(answers) == 1:
        return answers[0]
    groups = baseline_names([answer.baseline for answer in answers])
    names = [
        f"{escape(group)}: {speedup_words(answer.winner)}"
        for group, answer in zip(groups, answers, strict=True)
    ]
    position = st.segmented_control(
        "Graph and model",
        range(len(answers)),
        required=True,
        format_func=names.__getitem__,
        label_visibility="collapsed",
        **url.one_of("group", range(len(answers)), 0),
    )
    return answers[position or 0]


def _name(run: Run) -> str:
    return escape(_spell_depth(run_name(run)))


def _spell_depth(words: str) -> str:
    return re.sub(r" d=(\d+)", r" at depth \1", words)


def _notes(answer: Headline) -> list[str]:
    best, baseline, share = answer.winner, answer.baseline, answer.bytes_share
    size = byte_size(best.traffic.bytes_moved / best.steps) + " among all workers" * (best.config.workers > 1)
    figures = f"A step of {run_name(best)} takes {milliseconds(best.ms_per_step)}, and moves {size}."
    if best is not baseline:
        moved = "" if share is None else f", and it moves {share:.0%} as much data"
        figures += f" Its speedup is {best.speedup:.2f}× ({interval_words(*best.interval)}){moved}."
    cached = any(run.snapshots["cached"].any() for run in (baseline, *answer.others))
    return [answer.sameness, figures, _METHOD, *[_FIRST_EPOCH] * cached]


def _has_winner(answer: Headline) -> bool:
    return verdict(answer.winner) == "faster" and not answer.differing


def _show_training(entry: Entry, profile: Profile, run: Run) -> None:
    with st.popover("Train with it", type="tertiary"), st.container(key="commands", width=620):
        st.markdown(f"This trains a whole model with {_name(run)}, on this result's graph and settings:")
        show_command(train_command(entry, profile, run))
        st.caption("In Python, `engine.train(graph, strategy=…)` takes the same options.")


def _next_step(entry: Entry, answer: Headline) -> str:
    explain = f"**Explain** to see what limits {_name(answer.winner)}"
    if answer.differing:
        return "Open **Exactness** to see where the losses part, before you rely on these speedups."
    if not answer.baseline.exact:
        return "The baseline is inexact itself. Add an exact one under **Strategies**, and press **Run**."
    if not answer.others:
        return "Choose more **Strategies** in the sidebar, and press **Run** to compare them."
    if entry.origin == "recorded":
        return (
            "This is an example. Press **Run** to measure your own machine, or open **Explain** to see why."
        )
    if answer.baseline.timed_once:
        return "Press **Run** again, and let it finish."
    if answer.noisy:
        return "The timings are too noisy to rank. Raise **Repeats** in the sidebar, and press **Run** again."
    if _has_winner(answer):
        return f"Open **Train with it** to use it yourself, or {explain}."
    return f"Try a change on the **What if** page, or open {explain}."
