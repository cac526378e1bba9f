"""What a click on a timeline opens: the span's waits, and its batch across the lanes."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from engine.analysis.timeline.phrases import span_words
from engine.analysis.timeline.span_arrays import span_arrays
from engine.profile.run import Run
from engine.report import follow
from engine.report.figures.timeline import batch_figure
from engine.report.figures.timeline_marks import span_of
from engine.report.view import MAX_SPANS
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape


def open_clicked_span(runs: Sequence[Run], points: Sequence[dict[str, Any]]) -> None:
    """A chart goes on reporting its selection, so only a new one opens the dialog."""
    clicked = points[-1].get("id") if points else None
    is_new, st.session_state["clicked-span"] = clicked != st.session_state.get("clicked-span"), clicked
    if clicked and is_new:
        shown, position = span_of(clicked)
        if shown < len(runs) and 0 <= position < len(runs[shown].spans):
            _dialog(runs[shown], position)


@st.dialog("What this span waited for", width="large")
def _dialog(run: Run, position: int) -> None:
    story = escape(" ".join(follow.span_story(run, position)))
    st.markdown(f"**{escape(span_words(run, position))}**, in {escape(run.label)}. {story}")
    if len(awaited := follow.awaited_table(run, position)):
        times = {awaited.columns[-1]: st.column_config.NumberColumn(format="%.4f")}
        st.dataframe(awaited, column_config=times, hide_index=True, row_height=28, height="content")
    window = follow.batch_window(run, position)
    show_chart(batch_figure(run, window, set(follow.batch_spans(run, position)), position), "batch")
    unit = run.config.spec.family.batch
    whose = f"its first {unit}" if span_arrays(run).batches[position] > 1 else f"its {unit}"
    st.caption(
        f"The span is ringed, and the spans of {whose} are in full colour; the plan may lie before the chart."
        + f" The chart is cut short, to draw at most {MAX_SPANS:,} spans." * window.shortened
    )
