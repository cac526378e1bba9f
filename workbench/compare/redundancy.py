"""The Redundancy tab: rows for the event models, and snapshots for the snapshot models."""

import streamlit as st

from engine.analysis.compare.headline import run_name
from engine.analysis.compare.redundancy import redundancy as rows_of
from engine.analysis.compare.snapshot_savings import (
    costs,
    needs_cached_edges,
    reads_one_snapshot,
    saved_share,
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
from workbench.compare.tab_parts import fold_method, lead, pick_run
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape


def redundancy(profile: Profile) -> None:
    on_events = [run for run in profile.runs if not run.config.on_snapshots]
    notes = _show_rows(on_events) if on_events else []
    if offered := snapshot_runs(profile.runs):
        opening = st.container()
        run = pick_run("Run", "sent", offered, offered[0]) if len(offered) > 1 else offered[0]
        with opening:
            lead(_conclusion(run))
        notes += [*_show_transfers(run), *_show_savings(run)]
    fold_method(notes)


def _show_rows(runs: list[Run]) -> list[str]:
    """Like the next two, it returns its notes on method."""
    counts = {run: rows_of(run) for run in runs}
    shares = {run: each.removed / (each.requested or 1) for run, each in counts.items()}
    best = max(runs, key=shares.__getitem__)
    has_memory = any(run.config.spec.state for run in runs)
    repeated = "A batch asks for the same node" + "'s memory" * has_memory + " many times"
    if shares[best]:
        lead(f"{repeated}, and {escape(run_name(best))} skips {shares[best]:.0%} of the requests as repeats.")
    else:
        lead(f"{repeated}, but no run here skips any of those repeats.")
    show_chart(redundancy_figure(runs), "redundancy")
    forwarded = " **Forwarded**: taken straight from an earlier batch that had just changed it."
    st.caption(
        f"**Row**: one node's {'memory' if has_memory else 'features'}. A batch asks for the rows of its "
        "events' nodes, of its negative samples, and of their neighbours. The fewer that are read, the "
        "better." + forwarded * any(each.forwarded for each in counts.values())
    )
    notes = ["The megabytes are the features and node memory that a step loads and stores."]
    if with_workers(runs):
        notes.append("Each worker removes only the repeats in its own part of a batch.")
    if any(run.config.model == "apan" for run in runs):
        notes.append("In APAN a row also holds the node's messages, so part of a row may be forwarded.")
    return notes


def _conclusion(run: Run) -> str:
    name, cost = escape(run_name(run)), costs(run)
    if not run.definition.dedup:
        return f"{name} sends every snapshot of every step whole. Add dedup under Strategies to send less."
    saved = saved_share(cost.first_epoch.bytes, cost.serial.bytes) or 0
    less = f"{saved:.0%} less data than" if saved >= 0.005 else "no less data than"
    return f"By not sending again what it has already sent, {name} moves {less} the plain loop."


def _show_transfers(run: Run) -> list[str]:
    if run.snapshots.empty:
        st.caption("This result does not list its snapshots.")
        return []
    if run.definition.dedup:
        st.markdown(_transfers(run))
    left, right = st.columns(2, gap="medium")
    with left:
        if (overlap := overlap_figure(run)) is None:
            st.caption("Overlap was not measured: this run never compared a snapshot with the one before.")
        else:
            show_chart(overlap, "overlap")
    with right:
        show_chart(sent_figure(run), "sent")
    st.caption(
        "**Snapshot**: the graph during one period. **Difference**: only the edges that were added or "
        "removed since the snapshot before."
    )
    note = "A difference is sent only where it is smaller. The first snapshot always goes whole."
    return [note] * run.definition.dedup


def _transfers(run: Run) -> str:
    sent, name = sending(run), escape(run.strategy)
    overlap = ""
    if sent.overlap is not None:
        overlap = f"On average a snapshot shares {sent.overlap:.0%} of its edges with the one before. "
    of_all = f"Of {pluralise(sent.snapshots, 'snapshot')}, {name} sent"
    if not sent.differences:
        return f"{overlap}{of_all} each one whole, {byte_size(sent.bytes)} in all."
    return (
        f"{overlap}{of_all} {sent.differences:,} as a difference and {sent.snapshots - sent.differences:,} "
        f"whole: {byte_size(sent.bytes)}, in place of {byte_size(sent.whole_bytes)}."
    )


def _show_savings(run: Run) -> list[str]:
    left, right = st.columns(2, gap="medium")
    model = escape(run.config.model)
    with left:
        show_chart(bytes_figure(run), "snapshot-bytes")
    with right:
        if (aggregations := aggregations_figure(run)) is None:
            st.caption(
                f"Every sum over neighbours in {model} depends on its weights, so none can be computed once "
                "and used again."
            )
        else:
            show_chart(aggregations, "aggregations")
            st.caption(
                "**First aggregation**: the first layer's sum over each node's neighbours. It uses no "
                "weights, so it can be computed once and used again."
            )
    notes = ["Savings are counted against serial, the plain loop, which sends each step's snapshots whole."]
    if reads_one_snapshot(run):
        notes.append(f"{model} reads only a step's last snapshot, so its steps have none in common.")
    if aggregations is not None and run.definition.dedup and len(run.snapshots):
        notes.append(_cache_note(run))
    return notes


def _cache_note(run: Run) -> str:
    sent, model = sending(run), escape(run.config.model)
    if not sent.cached:
        return "The cache was too small to keep any first aggregation, so later epochs are like the first."
    edges = "still needs their edges" if needs_cached_edges(run) else "then needs none of their edges"
    held = f"{'all' if sent.cached == sent.snapshots else f'{sent.cached:,} of the'} {sent.snapshots:,}"
    return (
        f"Later epochs were worked out, not timed. The cache keeps the first aggregation of {held} snapshots "
        f"that were timed, and {model} {edges}. A whole epoch may have more snapshots than it can keep."
    )
