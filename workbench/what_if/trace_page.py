"""The What if page for a trace: what its program's step would take after a change."""

import shlex

import streamlit as st

from engine.analysis.trace.changes import CUDA_GRAPH, NO_SYNC, OVERLAP_COPIES, parse_scale
from engine.analysis.trace.difference import check_prediction
from engine.analysis.trace.predict import TracePrediction
from engine.analysis.workloads import listed
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile
from engine.report.trace_words import describe_error
from engine.util.words import milliseconds
from workbench.store.explanations import Explained, explain
from workbench.store.library import Entry
from workbench.traces import heading
from workbench.traces.before_after import pick_after, show_outcomes
from workbench.what_if.trace_controls import choose_changes, suggest_change
from workbench.what_if.wording import describe_ratio
from workbench.widgets import layout
from workbench.widgets.markup import code, escape, escape_with_code

_FIXES = {NO_SYNC: "no sync", OVERLAP_COPIES: "its copies overlapped", CUDA_GRAPH: "a CUDA graph"}


def trace_page(entry: Entry[TraceProfile]) -> None:
    shown = explain(entry)
    if shown.found.replayer is None:
        layout.verdict("**Nothing can be predicted from this trace.**")
        heading.provenance(entry, shown)
        layout.next_step(escape_with_code(shown.found.notes[-1]))
        return
    try:
        with st.sidebar:
            changes = choose_changes(shown)
        predicted = shown.predict(changes)
    except InputError as error:
        st.error(f"**No prediction.** {escape_with_code(str(error))}")
        return
    prediction = predicted.prediction
    with st.sidebar:
        other = pick_after(entry, offer_example=",".join(changes) == suggest_change(shown.found))
    after, outcome, problem = None, None, None
    if other is not None and changes:
        try:
            after = explain(other)
            outcome = check_prediction(prediction, after.found)
        except InputError as error:
            after, problem = None, str(error)
    layout.verdict(_verdict(prediction, outcome))
    heading.provenance(entry, shown)
    layout.next_step(_next_step(shown, changes, after is not None))
    if problem:
        st.warning(escape_with_code(problem))
    show_outcomes(shown, predicted if changes else None, after)
    _method(entry, prediction, other if after else None)


def _verdict(prediction: TracePrediction, outcome: tuple[float, float] | None) -> str:
    unit = " a step" * bool(prediction.steps)
    before, time = milliseconds(prediction.before_ms), milliseconds(prediction.ms) + unit
    if not prediction.changes:
        return f"**Nothing is changed**, so the program takes {before}{unit}."
    subject = f"With {escape(listed(map(_describe, prediction.changes)))}, the program"
    gain = describe_ratio(prediction.speedup)
    if outcome is None:
        return f"{subject} is predicted to **{gain}**: {time} against {before}."
    real, error = outcome
    return (
        f"{subject} was predicted to **{gain}**, at {time}; it really took {milliseconds(real)}, so "
        f"**the predicted time was {describe_error(error)}**."
    )


def _describe(change: str) -> str:
    if change in _FIXES:
        return _FIXES[change]
    name, factor = parse_scale(change)
    return f"“{name}” taking {f'{factor:g}× as long' if factor else 'no time'}"


def _next_step(shown: Explained, changes: list[str], is_checked: bool) -> str:
    if is_checked or not changes:
        fixes = "Tick a change or pick" if shown.found.gpus else "Pick"
        return f"{fixes} **Faster parts** in the sidebar, to find what is most worth the work."
    return (
        "To check it, make the change, record the program again, and pick that as **Trace after the change**."
    )


def _method(
    entry: Entry[TraceProfile], prediction: TracePrediction, other: Entry[TraceProfile] | None
) -> None:
    replay = (
        "The recorded steps are replayed by their waits. What you did not change takes as long as it did."
    )
    words = ["dgnn", "predict", str(entry.path), *(f"--change={change}" for change in prediction.changes)]
    words += [f"--against={other.path}"] if other else []
    with st.expander("How it was predicted: assumptions and the command"):
        lines = (f"\n- {escape_with_code(line)}" for line in (replay, *prediction.assumptions))
        st.markdown("**Assumed**\n" + "".join(lines))
        with st.container(gap="xxsmall", key="commands"):
            st.markdown("**The same prediction from a terminal**")
            st.markdown(code(shlex.join(words)))
