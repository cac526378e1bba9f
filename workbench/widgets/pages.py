"""The app's pages. This imports little, so that the first paint need not wait."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st


@dataclass(frozen=True)
class Page:
    title: str
    purpose: str
    kinds: tuple[str, ...] = ()
    """Of the profiles that it shows."""


# By the folder whose `page.py` has the function `<folder>_page`. The first opens by default.
PAGES = {
    "compare": Page("Compare", "Measure which way of training is fastest, and see why", ("compare",)),
    "what_if": Page("What if", "Predict what a change would gain, without running it", ("compare", "trace")),
    "kernels": Page("Kernels", "Measure the ways of computing graph attention", ("kernels",)),
    "graphs": Page("Graphs", "Look at a graph before training, and manage your own"),
    "traces": Page("Traces", "See what holds your own PyTorch program back", ("trace",)),
    "runs": Page("Runs", "Find, name and compare saved results"),
}


def streamlit_page(folder: str, draw: Callable[[], None] = lambda: None) -> st.Page:
    """Streamlit knows a page by its path, so one that draws nothing serves for a link."""
    return st.Page(draw, title=PAGES[folder].title, url_path=folder, default=folder == next(iter(PAGES)))


def page_for(kind: str) -> str:
    return next(folder for folder, page in PAGES.items() if page.kinds == (kind,))
