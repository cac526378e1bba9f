"""The workbench. Start it with `streamlit run workbench/app.py`, or with `dgnn app` from any folder."""

from pathlib import Path

import streamlit as st

from engine.errors import DgnnError
from workbench.charts import preloading_charts
from workbench.markup import escape

HERE = Path(__file__).parent


def compare() -> None:
    with preloading_charts():
        from workbench.compare.page import compare_page  # brings pandas, which takes a moment

    compare_page()


st.set_page_config(page_title="DGNN workbench", page_icon=(HERE / "icon.svg").read_text(), layout="wide")
st.html(HERE / "style.css")
try:
    st.navigation([st.Page(compare, title="Compare", default=True)], position="top").run()
except DgnnError as error:
    st.error(escape(str(error)))
