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


def kernels() -> None:
    with preloading_charts():
        from workbench.kernels.page import kernels_page

    kernels_page()


st.set_page_config(page_title="DGNN workbench", page_icon=(HERE / "icon.svg").read_text(), layout="wide")
st.html(HERE / "style.css")
try:
    pages = [st.Page(compare, title="Compare", default=True), st.Page(kernels, title="Kernels")]
    st.navigation(pages, position="top").run()
except DgnnError as error:
    st.error(escape(str(error)))
