"""The Workers tab: what more workers gain, and what they send each other."""

import streamlit as st

from engine.analysis.compare.workers import mixes_replay, partitions_of, scaling_lines, sent, with_workers
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.speedups import scaling_figure
from engine.report.figures.workers import matrix_figure, sent_kinds_figure, served_figure
from engine.util.words import byte_size
from workbench.compare.evidence import interval_notes
from workbench.widgets.charts import show_chart


def workers(profile: Profile, name: str) -> None:
    """`name` keys the choice of run, so that another profile starts from its own."""
    st.markdown("**Speedup against workers**")
    _show_scaling(profile.runs)
    runs = {run.label: run for run in with_workers(profile.runs)}
    title, choice = st.columns(2, vertical_alignment="center")
    title.markdown("**Who sends to whom, and who serves most**")
    largest = max(runs.values(), key=lambda run: (run.config.workers, run.exact, run.speedup))
    label = choice.selectbox(
        "Run",
        list(runs),
        list(runs).index(largest.label),
        key=f"traffic-{name}",
        label_visibility="collapsed",
    )
    _traffic(runs[label], profile.runs)
    st.markdown("**What is sent**")
    show_chart(sent_kinds_figure(list(runs.values())), "sent-kinds")
    st.caption(
        "Rows are node memory that is read, written or forwarded across workers. Gradients are counted as a "
        "ring would send them. Routes are the indices with which workers ask each other for rows."
    )


def _show_scaling(runs: list[Run]) -> None:
    lines = scaling_lines(runs)
    if not lines:
        st.caption("Choose several counts of workers to see what each gains.")
        return
    show_chart(scaling_figure(lines), "scaling")
    notes = [
        "The batch stays the same, and workers divide it, so a line's points share one baseline.",
        *interval_notes([run for line in lines for run in line]),
    ]
    if mixes_replay(lines):
        notes.append(
            "One worker replayed CUDA graphs, which several cannot. Turn replay off to compare alike."
        )
    st.caption(" ".join(notes))


def _traffic(run: Run, runs: list[Run]) -> None:
    if not run.traffic.row_bytes_sent:
        st.caption("No row crossed between this run's workers.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        show_chart(matrix_figure(run), "matrix")
        st.caption(f"Rows sent in a step: {byte_size(sent(run).rows)} in all.")
    with right:
        show_chart(served_figure(partitions_of(run, runs)), "served")
        st.caption(
            "The rows of each owner's shard that others read or wrote. Imbalance is the busiest owner's "
            "bytes over the mean, so 1 is even."
        )
