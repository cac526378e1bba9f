"""The Explain tab: a run's verdict, its critical path and idle time, and its difference from another."""

from collections.abc import Iterable

import streamlit as st

from engine.analysis.compare.headline import headlines, run_name
from engine.analysis.timeline.difference import TRACING, step_difference, step_parts
from engine.analysis.timeline.idle import WAITING_FOR, lane_times
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import activity, cause_name
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.causes import lane_figure, path_figure
from engine.report.figures.difference import difference_figure
from engine.strategies.strategy import STAGES
from engine.util.words import milliseconds
from workbench.compare.advice import app_verdict
from workbench.compare.tab_parts import fold_method, lead, pick_run
from workbench.widgets import terms
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

_METHOD = (
    "Step times come from timed repeats. The parts of a step come from one extra pass, which recorded when "
    "each stage ran and what it waited for.",
    f"That pass may be a little slower or faster than the timed ones. The bar **{TRACING}** holds the "
    "difference, so where it is long, trust the others less.",
    "The suggestions follow from where the time went. Press Run to measure what one really gains.",
)


def explain(profile: Profile) -> None:
    traced = [run for run in profile.runs if len(run.spans)]
    if not traced:
        st.info("This result has no timelines, so its time cannot be explained. Press Run to record them.")
        return
    opening = st.container()
    left, right = st.columns(2, gap="medium")
    with left:
        run = pick_run("Run to explain", "explained", traced, headlines(profile.runs)[0].winner)
    others = [other for other in traced if other is not run]
    with right:
        reference = (
            pick_run("Compared with", "against", others, profile.runs[run.baseline]) if others else None
        )
    verdict = app_verdict(run, profile)
    with opening:
        drawn = f" of the {milliseconds(sum(step_parts(run).values()))} drawn" * (verdict.bound is not None)
        lead(escape(f"In {run_name(run)}, {verdict.finding[0].lower()}{verdict.finding[1:-1]}{drawn}."))

    shown = [run, reference] if reference else [run]
    show_chart(path_figure(shown), "critical-path")
    st.caption(
        "Each bar is a step's **critical path**: the chain of work that sets its length. Speeding up "
        "anything else gains nothing. "
        + explain_causes((cause for each in shown for cause in step_parts(each)), run.config.on_snapshots)
    )
    advice = verdict.advice or ["No control in the sidebar is likely to speed this run up much."]
    st.markdown(escape(" ".join(verdict.details)) + "".join(f"\n- {escape(each)}" for each in advice))
    if reference:
        st.markdown("##### Where the difference comes from")
        st.markdown(escape(step_difference(reference, run).summary))
        show_chart(difference_figure(reference, run), "difference")
        st.caption(f"**{TRACING}**: the part of the difference that belongs to no stage.")
    _lanes(run)
    untraced = "; ".join(other.label for other in profile.runs if other not in traced)
    fold_method(
        [*_METHOD, *[f"These runs have no timeline to explain: {escape(untraced)}."] * bool(untraced)]
    )


def explain_causes(causes: Iterable[str], on_snapshots: bool) -> str:
    """Markdown, for under a chart of stages and other causes."""
    drawn = dict.fromkeys(causes)
    in_order = [*(stage for stage in STAGES if stage in drawn), *drawn]
    meanings = {cause_name(cause): activity(cause, on_snapshots) for cause in in_order}
    return " ".join(f"**{escape(name)}**: {escape(meaning)}." for name, meaning in meanings.items())


def _lanes(run: Run) -> None:
    st.markdown("##### What each lane waits for")
    st.markdown(
        f"{terms.definition('Lane')} The model runs on **{escape(run.definition.lanes['step'])}**, so only "
        "that lane needs to be busy."
    )
    show_chart(lane_figure(run), "lanes")
    causes = (
        cause
        for lane in lane_times(run_timeline(run))
        for cause in lane.idle
        if not cause.startswith(WAITING_FOR)
    )
    st.caption(explain_causes(causes, run.config.on_snapshots))
