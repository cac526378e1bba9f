"""One graph of any kind, for the Graphs page."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from engine.graphs.datasets.catalogue import public_graphs
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.datasets.signals import snapshot_samples
from workbench.graph_picker import public
from workbench.graph_picker.chosen import OWN_FILE, reading_of
from workbench.graph_picker.own_file import own_file_fields
from workbench.graph_picker.reading import feature_fields, table_fields
from workbench.widgets.markup import escape


@dataclass(frozen=True)
class OneGraph:
    name: str
    is_sample: bool
    reading: dict[str, Any] = field(default_factory=dict)


def pick_graph() -> OneGraph:
    """The URL names it, but never by path, or a link could have any file read."""
    known: dict[str, Any] = {**samples(), **snapshot_samples(), **static_samples()}
    published = public_graphs()
    names, default = [OWN_FILE, *known, *published], next(iter(known))
    wanted = public.named_in_url() or default
    if wanted not in names:
        st.toast("The URL names no sample. To read a file, choose **your own file**.")
        del st.query_params["graph"]
    st.session_state["one-graph"] = wanted if wanted in names else default
    name = st.selectbox(
        "Graph",
        names,
        format_func=public.label,
        key="one-graph",
        on_change=lambda: st.query_params.update(graph=st.session_state["one-graph"]),
    )
    if name in known:
        st.caption(f"{escape(known[name].description)}.")
        return OneGraph(name, is_sample=True)
    if name in published:
        st.caption(public.summary(published[name]))
    else:
        own_file_fields()
    with st.expander("Reading options"):
        table_fields(name)
        feature_fields(name)
    return OneGraph(name, is_sample=False, reading=reading_of(name))
