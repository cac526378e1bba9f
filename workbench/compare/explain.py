"""The Explain tab: a run's verdict, its critical path and idle time, and its difference from another."""

import streamlit as st

from engine.analysis.compare.headline import headlines
from engine.analysis.timeline import dependencies
from engine.analysis.timeline.difference import TRACING, step_difference
from engine.analysis.timeline.idle import lane_times
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.causes import lane_figure, path_figure
from engine.report.figures.difference import difference_figure
from workbench.compare.advice import app_verdict
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

_CAUSES = {
    dependencies.FULL_PIPELINE: "the lane is as far ahead as the depth allows.",
    dependencies.PREVIOUS_GRAPH: "replayed graphs run one after another, and the last has not ended.",
    dependencies.SLOWER_WORKER: "a collective waits for its last worker to enter.",
    dependencies.LAUNCHING: "no recorded wait explains the gap, which goes to Python, to waking a thread, "
    "or to launching.",
    dependencies.START_AND_DRAIN: "before a lane's first span and after its last.",
}


def explain(profile: Profile) -> None:
    traced = {run.label: run for run in profile.runs if len(run.spans)}
    if not traced:
        st.info("This profile has no spans, so its time cannot be explained.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        run = _pick("Run", "explained", traced, headlines(profile.runs)[0].winner)
    others = {label: other for label, other in traced.items() if other is not run}
    with right:
        reference = _pick("Against", "against", others, profile.runs[run.baseline]) if others else None

    verdict = app_verdict(run, profile)
    advice = "".join(f"\n- {escape(sentence)}" for sentence in verdict.advice)
    st.markdown(f"**{escape(verdict.finding)}** {escape(' '.join(verdict.details))}\n{advice}")
    if missing := [other.label for other in profile.runs if not len(other.spans)]:
        st.caption(f"These runs have no spans to explain: {escape('; '.join(missing))}.")

    st.markdown("##### The critical path")
    show_chart(path_figure([run, reference] if reference else [run]), "critical-path")
    st.caption(
        "The chain of spans that set the traced pass's length. A stage that is not on it is hidden behind "
        "others, so making it faster gains little."
    )
    st.markdown("##### Why each lane waits")
    show_chart(lane_figure(run), "lanes")
    drawn = {cause for lane in lane_times(run) for cause in lane.idle}
    st.caption(
        " ".join(
            f"**{cause[0].upper()}{cause[1:]}:** {means}"
            for cause, means in _CAUSES.items()
            if cause in drawn
        )
    )
    if reference:
        st.markdown("##### Where the difference went")
        st.markdown(escape(step_difference(reference, run).summary))
        show_chart(difference_figure(reference, run), "difference")
        st.caption(
            "Each bar is a change in time on the critical path. Step times come from untraced passes, and "
            f"the path from a traced one; **{TRACING}** is what lies between the two."
        )


def _pick(label: str, key: str, runs: dict[str, Run], default: Run) -> Run:
    """The URL holds the choice. One that these runs lack gives way to the default."""
    wanted = st.query_params.get(key, default.label)
    st.session_state[key] = next(name for name in (wanted, default.label, *runs) if name in runs)
    name = st.selectbox(
        label, list(runs), key=key, on_change=lambda: st.query_params.update({key: st.session_state[key]})
    )
    return runs[name]
