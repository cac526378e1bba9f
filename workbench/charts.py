"""Shows a Plotly figure the same way on every page."""

import plotly.graph_objects as go
import streamlit as st

_BUTTONS = [["toImage", "zoom2d", "pan2d", "resetScale2d"]]


def show_chart(figure: go.Figure, name: str) -> None:
    """`name` is unique on the page, and names the image that the camera button saves."""
    image = {"format": "svg", "filename": name}
    config = {"displaylogo": False, "modeBarButtons": _BUTTONS, "toImageButtonOptions": image}
    with st.container(key=f"chart-{name}"):
        st.plotly_chart(figure, config=config, key=f"figure-{name}")
