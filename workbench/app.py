"""The workbench, which `dgnn app` and `streamlit run workbench/app.py` both serve behind its gate."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from engine.errors import DgnnError, SetupError
from workbench.widgets.charts import preloading_charts
from workbench.widgets.markup import escape

HERE = Path(__file__).parent


# Title → the folder whose `page.py` has the function `<folder>_page`. The first opens by default.
PAGES = {
    "Compare": "compare",
    "What if": "what_if",
    "Kernels": "kernels",
    "Graphs": "graphs",
    "Traces": "traces",
    "Runs": "runs",
}


@contextmanager
def _no_collections() -> Iterator[None]:
    """Importing makes many objects and no garbage, so collecting would only slow it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _refuse_the_network() -> None:
    """A flag or an environment variable outranks our configuration, and the app runs commands as its user."""
    if (address := st.get_option("server.address")) not in (None, "127.0.0.1", "localhost", "::1"):
        raise SetupError(
            f"Streamlit listens on {address or 'every address'}, where other machines could use the "
            "workbench as you. Start it with `dgnn app`, and reach it through an SSH tunnel."
        )


def show(folder: str) -> None:
    with preloading_charts(), _no_collections():
        module = import_module(f"workbench.{folder}.page")  # brings pandas, which takes a moment
    getattr(module, f"{folder}_page")()


def draw() -> None:
    st.set_page_config(page_title="DGNN workbench", page_icon=(HERE / "icon.svg").read_text(), layout="wide")
    st.html(HERE / "style.css")
    try:
        _refuse_the_network()
        pages = [
            st.Page(partial(show, folder), title=title, url_path=folder, default=folder == "compare")
            for title, folder in PAGES.items()
        ]
        st.navigation(pages, position="top").run()
    except DgnnError as error:
        st.error(escape(str(error)))


# `streamlit run` finds `app` in this file's text and imports it. Its server runs the file for each page.
if __name__ == "__main__":
    draw()
else:
    from workbench.server.startup import announcing, gate

    app = st.App(Path(__file__).resolve(), lifespan=announcing, middleware=[gate()])
