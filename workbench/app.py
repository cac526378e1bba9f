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
from workbench.widgets.pages import PAGES, streamlit_page

HERE = Path(__file__).parent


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
        import_module(f"workbench.{folder}.page")  # brings pandas, which takes a moment
        from workbench.widgets.frame import draw_page
    draw_page(folder)


def draw() -> None:
    st.set_page_config(page_title="DGNN workbench", page_icon=(HERE / "icon.svg").read_text(), layout="wide")
    st.html(HERE / "style.css")
    try:
        _refuse_the_network()
        # Streamlit's own links would drop the query, and with it the user's place.
        pages = [streamlit_page(folder, partial(show, folder)) for folder in PAGES]
        st.navigation(pages, position="hidden").run()
    except DgnnError as error:
        st.error(escape(str(error)))


# `streamlit run` finds `app` in this file's text and imports it. Its server runs the file for each page.
if __name__ == "__main__":
    draw()
else:
    from workbench.server.startup import announcing, gate

    app = st.App(Path(__file__).resolve(), lifespan=announcing, middleware=[gate()])
