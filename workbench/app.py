"""The workbench. Start it with `streamlit run workbench/app.py`, or with `dgnn app` from any folder."""

from pathlib import Path

import streamlit as st

from engine.errors import DgnnError
from workbench.compare.page import compare_page
from workbench.markup import escape

st.set_page_config(page_title="DGNN workbench", page_icon="📊", layout="wide")
st.html(Path(__file__).with_name("style.css"))
try:
    st.navigation([st.Page(compare_page, title="Compare", default=True)], position="top").run()
except DgnnError as error:
    st.error(escape(str(error)))
