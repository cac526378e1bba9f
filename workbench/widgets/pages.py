"""The app's pages. This imports little, so that the first paint need not wait."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st


@dataclass(frozen=True)
class Page:
    title: str
    kinds: tuple[str, ...] = ()
    """Of the profiles that it shows."""


# By the folder whose `page.py` has the function `<folder>_page`. The first opens by default.
PAGES = {
    "compare": Page("Compare", ("compare",)),
    "what_if": Page("What if", ("compare", "trace")),
    "accuracy": Page("Accuracy", ("evaluation",)),
    "kernels": Page("Kernels", ("kernels",)),
    "graphs": Page("Graphs"),
    "traces": Page("Traces", ("trace",)),
    "runs": Page("Runs"),
}


def streamlit_page(folder: str, draw: Callable[[], None] = lambda: None) -> st.Page:
    """Streamlit knows a page by its path, so one that draws nothing serves for a link."""
    return st.Page(draw, title=PAGES[folder].title, url_path=folder, default=folder == next(iter(PAGES)))


def page_for(kind: str) -> str:
    return next(folder for folder, page in PAGES.items() if page.kinds == (kind,))
