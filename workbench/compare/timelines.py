"""The stacked timelines, and the controls of their window."""

import streamlit as st

from engine.analysis.compare.workers import with_workers
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report import window as windows
from engine.report.figures.timeline import timeline_figure
from engine.report.figures.timeline_marks import NARROWEST_GAP
from engine.report.view import MAX_SPANS, Window
from engine.util.words import milliseconds
from workbench.compare.span_dialog import open_clicked_span
from workbench.widgets.charts import show_chart


def timelines(profile: Profile, name: str) -> None:
    """`name` keys the controls, so that another profile starts from its own window."""
    first, width, marks, which = st.columns([5, 5, 3, 3], vertical_alignment="center", gap="medium")
    traced = {run.label: run for run in profile.runs if len(run.spans)}
    if not traced:
        st.info("This profile has no spans.")
        return
    key, default_labels = f"shown-{name}", [run.label for run in windows.default_runs(profile.runs)]
    count = len(st.session_state.get(key, default_labels))
    title = "Runs shown" if count == len(traced) else f"{count} of {len(traced)} runs"
    with which.popover(title, width="stretch", key=f"which-{name}"):
        side_lanes = st.toggle("Side lanes", True, key=f"side-{name}", persist_state="session")
        labels = st.multiselect(
            "Runs shown",
            list(traced),
            default_labels,
            key=key,
            width=480,
            persist_state="session",
        )
    runs = [run for label, run in traced.items() if label in labels]
    if not runs:
        st.info("Choose at least one run to show.")
        return

    last_step = max(min(map(windows.traced_steps, runs)) - 1, 1)
    first_step = first.slider(
        "Start",
        0,
        last_step,
        windows.default_first_step(runs),
        format="start after step %d",
        key=f"start-{name}-{last_step}",
        label_visibility="collapsed",
    )
    default, widths = _widths(runs)
    width_ms = width.select_slider(
        "Window",
        widths,
        default,
        lambda ms: f"show {milliseconds(ms)}",
        key=f"width-{name}-{default}",
        label_visibility="collapsed",
    )
    path = marks.toggle("Critical path", True, key="critical-path", persist_state="session")
    window = windows.cut_window(runs, first_step, width_ms, side_lanes=side_lanes)
    if window.shortened:
        st.warning(
            f"The window is cut to {milliseconds(window.width_ms)}, to draw at most {MAX_SPANS:,} "
            "spans. Show fewer runs to see more of each, or download the whole trace."
        )
    points = show_chart(timeline_figure(runs, window, gaps=True, path=path), "timelines", selectable=True)
    notes = (
        "Side lanes are hidden. " * (not side_lanes) + "Spans on the critical path are underlined. " * path
    )
    st.caption(notes + _caption(window, runs, len(profile.runs)))
    open_clicked_span(runs, points)


def _widths(runs: list[Run]) -> tuple[float, list[float]]:
    """The default, and its halvings and doublings up to the whole trace."""
    default, longest = float(f"{windows.default_width_ms(runs):.2g}"), windows.longest_trace_ms(runs)
    scaled = (default * 2.0**power for power in range(-5, 20))
    return default, sorted({default, longest, *(width for width in scaled if width < longest / 1.1)})


def _caption(window: Window, runs: list[Run], all_runs: int) -> str:
    rest = "; the rest lie outside the window" * (window.drawn_spans < window.total_spans)
    parts = [f"Drawn: {window.drawn_spans:,} of {window.total_spans:,} spans{rest}."]
    if len(runs) < all_runs:
        parts.append(f"Shown: {len(runs)} of {all_runs} runs.")
    if with_workers(runs):
        parts.append("Workers share one clock, and a step ends when the last of them has taken it.")
        parts.append("The pale start of a span is its wait for a slower worker.")
    if (batches := max(int(run.spans["batches"].max()) for run in runs)) > 1:
        parts.append(f"One plan span covers up to {batches:,} steps, so a window may hold none.")
    unit = "step" if any(run.config.on_snapshots for run in runs) else "batch"
    parts.append(
        "Spans come from a traced pass, and step times from untraced ones; the overhead is the difference. "
        f"Hover for a span's {unit}, time and bytes, or for an idle gap's cause; gaps under "
        f"{milliseconds(window.width_ms * NARROWEST_GAP)} need a shorter window. Click a span to see what it "
        f"waited for and to follow its {unit}. Drag to zoom, and double-click to go back."
    )
    return " ".join(parts)
