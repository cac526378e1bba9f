"""Traces, side by side."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from engine.analysis.trace.difference import subtract_traces
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile
from workbench.store.explanations import explain
from workbench.store.library import Entry
from workbench.traces.before_after import judge_prediction, pick_prediction, show_difference
from workbench.widgets import layout, url
from workbench.widgets.charts import name_charts
from workbench.widgets.markup import escape, escape_with_code


def compare_traces(chosen: Sequence[Entry[TraceProfile]], top: DeltaGenerator) -> None:
    """The first is the one before the change. The verdict goes at the `top`."""
    first, second, *_ = chosen
    about, choice = st.columns([3, 2], gap="medium")
    if len(others := {entry.key: entry for entry in chosen[1:]}) > 1:
        held = url.one_of("against", others, second.key)
        second = others[
            choice.selectbox("After", list(others), format_func=lambda key: others[key].name, **held)
        ]
    name_charts(f"{first.name} vs {second.name}")
    before, after = explain(first), explain(second)
    try:
        difference = subtract_traces(before.found, after.found)
    except InputError as error:
        top.error(escape_with_code(str(error)))
        return
    machines = [each.hardware for entry in (first, second) if not isinstance(each := entry.contents, str)]
    lines = zip(("Before", "After"), (first, second), machines, strict=False)
    about.markdown("  \n".join(f"**{when}:** {escape(f'{entry.name} · {on}')}" for when, entry, on in lines))
    if len(set(machines)) > 1:
        st.warning("These traces are from different hardware, so a change in time need not be the program's.")
    with choice:
        predicted = pick_prediction(before)
    with top:
        pace, stop, rest = difference.summary.partition(". ")
        layout.verdict(f"**{escape(pace)}**{stop}{escape(rest)} {judge_prediction(predicted, after)}")
        layout.next_step("Scroll down to see where the difference went, by cause and by operator.")
    show_difference(before, after, difference, predicted)
