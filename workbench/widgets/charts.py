"""Shows a Plotly figure the same way on every page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
import streamlit as st

from workbench.widgets.markup import file_stem

if TYPE_CHECKING:  # it brings pandas, which the first paint does without
    from engine.report.figures.draw import Chart

_BUTTONS = [["toImage", "zoom2d", "pan2d", "resetScale2d"]]
_SUBJECT = "charts-subject"


def name_charts(subject: str) -> None:
    """The files that the page's charts save start with this: the name of a result or a graph."""
    st.session_state[_SUBJECT] = subject


def show_chart(figure: "Chart", name: str, *, selectable: bool = False) -> list[dict[str, Any]]:
    """`name` is unique on the page, and names the files that the chart saves.

    A click on a `selectable` chart reruns the page, and this then returns the points that were clicked.
    """
    file = file_stem(st.session_state.get(_SUBJECT, ""), name)
    image = {"format": "svg", "filename": file}
    config = {"displaylogo": False, "modeBarButtons": _BUTTONS, "toImageButtonOptions": image}
    key = f"figure-{name}"
    points: list[dict[str, Any]] = []
    with st.container(key=f"chart-{name}"):
        if selectable:
            event = st.plotly_chart(
                figure, config=config, key=key, on_select="rerun", selection_mode="points"
            )
            points = list(event.selection.points)
        else:
            st.plotly_chart(figure, config=config, key=key)
        st.download_button(
            "Data as CSV",
            lambda: figure.to_csv().encode(errors="replace"),
            f"{file}.csv",
            "text/csv",
            key=f"csv-of-{name}",
            on_click="ignore",
            type="tertiary",
            disabled=figure.table.empty,
            help="This chart has no data." if figure.table.empty else None,
        )
    return points


@contextmanager
def preloading_charts() -> Iterator[None]:
    """Have the browser load Plotly, which takes it a second or two, while the block runs here."""
    place = st.container(key="preload").empty()
    if not st.session_state.get("charts-loaded"):
        st.session_state["charts-loaded"] = True
        place.plotly_chart(go.Figure(), theme=None)
    yield
    place.empty()
