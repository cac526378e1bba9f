"""The Redundancy tab: rows for the event models, and snapshots for the snapshot models."""

import streamlit as st

from engine.analysis.compare.snapshot_savings import (
    needs_cached_edges,
    reads_one_snapshot,
    sending,
    snapshot_runs,
)
from engine.analysis.compare.workers import with_workers
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.redundancy import redundancy_figure
from engine.report.figures.snapshot_transfers import (
    aggregations_figure,
    bytes_figure,
    overlap_figure,
    sent_figure,
)
from engine.util.words import byte_size, pluralise
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape


def redundancy(profile: Profile, name: str) -> None:
    """`name` keys the choice of run, so that another profile starts from its own."""
    on_events = [run for run in profile.runs if not run.config.on_snapshots]
    on_snapshots = {run.label: run for run in snapshot_runs(profile.runs)}
    if on_events:
        if on_snapshots:
            st.markdown("**Event models**")
        _rows(on_events)
    if not on_snapshots:
        return
    if on_events:
        st.markdown("**Snapshot models**")
    label = next(iter(on_snapshots))
    if len(on_snapshots) > 1:
        label = st.selectbox(
            "Snapshot run", list(on_snapshots), key=f"sent-{name}", label_visibility="collapsed", width=420
        )
    _show_transfers(on_snapshots[label])
    _savings(on_snapshots[label])


def _rows(runs: list[Run]) -> None:
    show_chart(redundancy_figure(runs), "redundancy")
    notes = [
        "A batch requests a row for each root and each neighbour. Deduplication handles each once, and "
        "a row that a batch in flight has overwritten is forwarded. Megabytes count fetch, read and write."
    ]
    if with_workers(runs):
        notes.append("Each worker removes only the repeats in its own share of a batch.")
    if any(run.config.model == "apan" for run in runs):
        notes.append("An APAN row is a node's memory and its mails, so part of one may be forwarded.")
    st.caption(" ".join(notes))


def _show_transfers(run: Run) -> None:
    if run.snapshots.empty:
        st.caption("This profile does not list its snapshots.")
        return
    st.markdown(_sentence(run))
    left, right = st.columns(2, gap="medium")
    with left:
        if (overlap := overlap_figure(run)) is None:
            st.caption("Overlap was not measured: this run compared no snapshot's edges with the last one's.")
        else:
            show_chart(overlap, "overlap")
    with right:
        show_chart(sent_figure(run), "sent")
    if run.definition.dedup:
        st.caption(
            "A difference lists the edges that leave and those that come, and is sent only where it is "
            "smaller. The first snapshot always goes whole. Lanes and depth change none of these counts."
        )


def _sentence(run: Run) -> str:
    sent, name = sending(run), escape(run.strategy)
    if not run.definition.dedup:
        return f"**{name} sends every snapshot of every step whole.** Add dedup to see what can be saved."
    overlap = ""
    if sent.overlap is not None:
        overlap = f"**On average a snapshot shares {sent.overlap:.0%} of its edges with the one before.** "
    of_all = f"Of {pluralise(sent.snapshots, 'snapshot')}, {name} sent"
    if not sent.differences:
        return f"{overlap}{of_all} none as a difference: {byte_size(sent.bytes)}, all whole."
    return (
        f"{overlap}{of_all} {sent.differences:,} as a difference and {sent.snapshots - sent.differences:,} "
        f"whole: {byte_size(sent.bytes)}, against {byte_size(sent.whole_bytes)} had each gone whole."
    )


def _savings(run: Run) -> None:
    left, right = st.columns(2, gap="medium")
    model = run.config.model
    with left:
        show_chart(bytes_figure(run), "snapshot-bytes")
    with right:
        if (aggregations := aggregations_figure(run)) is None:
            st.caption(
                f"**First aggregations: not applicable.** Every aggregation of {model} depends on its "
                "weights, so none can be shared between steps or kept for later epochs."
            )
        else:
            show_chart(aggregations, "aggregations")
    notes = ["Counted from the plan, against serial, which sends every snapshot of every step whole."]
    if reads_one_snapshot(run):
        notes.append(f"{model} reads only a step's last snapshot, so its steps have none in common.")
    if aggregations is not None and run.definition.dedup and len(run.snapshots):
        notes.append(_cache_note(run))
    st.caption(" ".join(notes))


def _cache_note(run: Run) -> str:
    sent, model = sending(run), run.config.model
    if not sent.cached:
        return "The cache had no room for an aggregation, so later epochs are like the first."
    edges = "still needs their edges" if needs_cached_edges(run) else "then moves no edges for them"
    held = f"{'all' if sent.cached == sent.snapshots else f'{sent.cached:,} of the'} {sent.snapshots:,}"
    return (
        "Later epochs are not timed, but counted as further passes over these snapshots: the cache holds "
        f"the first aggregation ÂX of {held}, and {model} {edges}. Of a whole epoch's snapshots it may hold "
        "a smaller share."
    )
