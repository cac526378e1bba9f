"""Runs of several results, side by side."""

import dataclasses
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import streamlit as st

from engine.analysis.compare.accuracy import cost_words
from engine.analysis.compare.across import Chosen, across_table, judge_across, mismatches
from engine.analysis.timeline.difference import step_difference
from engine.analysis.workloads import graph_sizes, listed
from engine.profile.run import Run
from engine.profile.trace_profile import TraceProfile
from engine.report.figures.difference import difference_figure
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.step_times import step_time_figure
from engine.report.run_table import settings
from engine.strategies.stage_words import stage_words
from engine.strategies.strategy import STAGES
from workbench.runs import selection
from workbench.runs.traces import compare_traces
from workbench.store.library import Entry
from workbench.widgets import layout, terms, url
from workbench.widgets.charts import name_charts, show_chart
from workbench.widgets.markup import escape

MAX_RUNS = 16


def comparison(known: Mapping[str, Entry[Any]]) -> None:
    offered = selection.offered(known)
    bound = url.several_of(selection.RUN, offered, [])
    if len(wanted := st.session_state[selection.RUN]) > MAX_RUNS:
        st.warning(f"{len(wanted)} runs were chosen. Only the first {MAX_RUNS} are compared.")
        st.session_state[selection.RUN] = wanted[:MAX_RUNS]
    top = st.container(gap="xsmall")
    picked = st.multiselect(
        "Runs",
        list(offered),
        format_func=offered.__getitem__,
        max_selections=MAX_RUNS,
        placeholder="Choose runs or traces; type to search",
        label_visibility="collapsed",
        select_all=False,
        **bound,
    )
    if len(picked) < 2:
        with top:
            layout.verdict("**Set runs of different results beside each other**, to see which is fastest.")
            layout.next_step(
                "Choose two or more runs, or two traces, below. The rest are measured against the first."
            )
        return
    results = [known[selection.parts(run)[0]] for run in picked]
    if traces := [entry for entry in results if entry.kind is TraceProfile]:
        if len(traces) == len(results):
            compare_traces(traces, top)
        else:
            top.error("A trace can only stand beside another trace. Remove the runs or the traces below.")
        return
    chosen = _load(known, picked)
    runs = [each.run for each in chosen]
    with top:
        layout.verdict(f"**{escape(judge_across(chosen))}**")
        layout.next_step("Add runs in the box below, or scroll down to see where the difference went.")
    name_charts(" vs ".join(dict.fromkeys(entry.name for entry in results)))
    _warn(chosen)
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown("**Time for one step** (one batch of training). Shorter is better.")
        show_chart(step_time_figure(runs), "step-times")
        st.caption("The true time very likely lies within each whisker, a 95% interval.")
    with right:
        st.markdown("**Time by stage** (a part of a step). Shorter is better.")
        show_chart(stage_figure(runs), "stages")
        st.caption("Thin bars ran on other threads, at the same time as the thick ones.")
    drawn = {stage for run in runs for stage in run.spans["stage"].unique()}
    terms.explain(*(stage_words(stage).name for stage in STAGES if stage in drawn))
    _table(chosen)
    if len((differing := settings(runs)[1]).columns):
        st.markdown("**Settings that differ**")
        st.dataframe(differing, placeholder="–", row_height=28, height="content", width="content")
    _difference(runs)


def _load(known: Mapping[str, Entry[Any]], picked: Sequence[str]) -> list[Chosen]:
    """Each result gets a letter, which ends its runs' labels; and a line that says what it is."""
    places = list(map(selection.parts, picked))
    tags = dict(zip(dict.fromkeys(key for key, _ in places), ascii_uppercase, strict=False))
    profiles = {key: known[key].load() for key in tags}
    chosen = []
    for key, position in places:
        run = profiles[key].runs[position]
        chosen.append(
            Chosen(tags[key], profiles[key], dataclasses.replace(run, label=f"{run.label} [{tags[key]}]"))
        )
    lines = []
    for key, tag in tags.items():
        entry, held = known[key], known[key].contents
        sizes = graph_sizes([each.run for each in chosen if each.tag == tag])
        facts = [entry.name, *sizes.values()]
        facts += [] if isinstance(held, str) else [held.hardware, held.created[:10]]
        lines.append(f"**\\[{tag}\\]** {layout.BADGES[entry.origin]} {escape(' · '.join(facts))}")
    st.markdown("  \n".join(lines))
    return chosen


def _warn(chosen: Sequence[Chosen]) -> None:
    if found := mismatches(chosen):
        lines = [f"- {kind.capitalize()}: {escape('; '.join(each))}." for kind, each in found.items()]
        title = f"**These runs differ in {listed(found)}**, so a change in time need not be the strategy's."
        st.expander(title, icon=":material/warning:").markdown("\n".join(lines))
    for run in (each.run for each in chosen):
        if run.contended:
            st.warning(f"{escape(run.label)} shared its GPU with another process.")
        if not run.exact:
            st.caption(f"{escape(run.label)} trains another model than serial would: {cost_words([run])}.")


def _table(chosen: Sequence[Chosen]) -> None:
    table = across_table(chosen)
    formats = {
        name: st.column_config.NumberColumn(format="%.2f×" if name.startswith("Ratio") else "%.3f")
        for name in table.select_dtypes("number")
    }
    st.dataframe(table, column_config=formats, placeholder="–", row_height=28, height="content")
    st.caption(
        "The ratio is the first run's step time over this one's, so above 1 is faster. Low to high is a 95% "
        "interval, which cannot allow for a machine that was busier one day than the other. To settle a "
        "small difference, measure both runs at once on the Compare page."
    )


def _difference(runs: Sequence[Run]) -> None:
    first, *others = runs
    labels = [run.label for run in others]
    st.markdown("**Where the difference went**")
    other = others[0]
    if len(others) > 1:
        asked = f"From {escape(first.label)} to"
        label = st.selectbox(asked, labels, width=480, **url.one_of("against", labels, labels[0]))
        other = others[labels.index(label)]
    st.markdown(escape(step_difference(first, other).summary))
    show_chart(difference_figure(first, other), "difference")
