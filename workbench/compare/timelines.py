"""The stacked timelines with their speedups, and below them the controls of their window."""

import streamlit as st

from engine.analysis.compare.headline import Headline, headlines
from engine.analysis.compare.workers import with_workers
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report import window as windows
from engine.report.figures.speedups import speedup_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.view import MAX_SPANS, NARROWEST_GAP, Window
from engine.util.words import milliseconds
from workbench.compare.span_dialog import open_clicked_span
from workbench.widgets import terms, url
from workbench.widgets.charts import show_chart


def timelines(profile: Profile, answer: Headline) -> None:
    traced = {run.label: run for run in profile.runs if len(run.spans)}
    if not traced:
        st.caption("This result has no timelines, since none of its runs was traced.")
        show_chart(speedup_figure(profile.runs), "speedups")
        return
    picture = st.container(gap="xsmall")
    first, width, marks, which = st.columns([5, 5, 3, 3], vertical_alignment="center", gap="medium")
    path = marks.toggle("Critical path", **url.flag("critical-path", True))
    default = [run.label for run in windows.default_runs(profile.runs, [answer])]
    shown = url.several_of("shown", traced, default)
    count = len(st.session_state["shown"])
    with which.popover(f"Showing {count} of {len(traced)} runs", width="stretch", key="which"):
        side_lanes = st.toggle(
            "Side lanes", help="Those other than the one that computes.", **url.flag("side-lanes", True)
        )
        labels = st.multiselect("Runs shown", list(traced), width=480, **shown)
    runs = [run for label, run in traced.items() if label in labels]
    if not runs:
        picture.info("Choose at least one run to show.")
        return

    last_step = max(min(map(windows.traced_steps, runs)) - 1, 1)
    start = url.one_of("after-step", range(last_step + 1), windows.default_first_step(runs))
    first_step = first.slider(
        "Start", 0, last_step, format="start after step %d", label_visibility="collapsed", **start
    )
    default_ms, widths = _widths(runs)
    width_ms = width.select_slider(
        "Window",
        widths,
        format_func=lambda ms: f"show {milliseconds(ms)}",
        label_visibility="collapsed",
        **url.one_of("show-ms", widths, default_ms),
    )
    window = windows.cut_window(runs, first_step, width_ms, side_lanes=side_lanes)
    with picture:
        figure = timeline_figure(runs, window, headlines(profile.runs), gaps=True, path=path)
        if labels == default and _hides_depths(runs, profile):
            shown_of = f"{len(runs)} of {len(profile.runs)} runs: each strategy at its best depth"
            figure.layout.title.text = f"{shown_of}. {figure.layout.title.text}"
        points = show_chart(figure, "timelines", selectable=True)
        terms.explain(terms.model_word(runs[0].config), "Step", "Lane", "Span", *["Critical path"] * path)
        if window.shortened:
            st.warning(
                f"The window is cut to {milliseconds(window.width_ms)}, to draw at most {MAX_SPANS:,} "
                "spans. Show fewer runs to see more of each, or download the whole trace."
            )
    st.caption("Side lanes are hidden. " * (not side_lanes) + _caption(window, runs))
    open_clicked_span(runs, points)


def _hides_depths(runs: list[Run], profile: Profile) -> bool:
    return len({(run.strategy, run.depth) for run in runs}) < len(
        {(r.strategy, r.depth) for r in profile.runs}
    )


def _widths(runs: list[Run]) -> tuple[float, list[float]]:
    """The default, and its halvings and doublings up to the whole trace."""
    default, longest = float(f"{windows.default_width_ms(runs):.2g}"), windows.longest_trace_ms(runs)
    scaled = (default * 2.0**power for power in range(-5, 20))
    return default, sorted({default, longest, *(width for width in scaled if width < longest / 1.1)})


def _caption(window: Window, runs: list[Run]) -> str:
    unit = "step" if any(run.config.on_snapshots for run in runs) else "batch"
    parts = [
        f"Hover over a span for what it does, or over idle time for its cause. Click a span to see what it "
        f"waited for and to follow its {unit}. Drag to zoom, and double-click to go back."
    ]
    if with_workers(runs):
        parts.append("Workers share one clock, and a step ends when the last of them has taken it.")
        parts.append("The pale start of a span is its wait for a slower worker.")
    if (batches := max(int(run.spans["batches"].max()) for run in runs)) > 1:
        parts.append(f"One plan span prepares up to {batches:,} steps, so a window may hold none.")
    rest = "; the rest lie outside the window" * (window.drawn_spans < window.total_spans)
    parts.append(
        f"Drawn: {window.drawn_spans:,} of {window.total_spans:,} spans{rest}. Gaps under "
        f"{milliseconds(window.width_ms * NARROWEST_GAP)} need a shorter window."
    )
    return " ".join(parts)
