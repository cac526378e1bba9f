"""A field for each reading option."""

from functools import partial
from typing import Any

import streamlit as st

from engine.graphs.options import ReadOptions
from workbench.graph_picker.chosen import bind
from workbench.graph_picker.uploader import show_refusal, uploader
from workbench.graph_picker.wording import CHOICES, LABELS, answer_words
from workbench.store.own_graphs import add_signals
from workbench.widgets.fields import field_of, number_field


def option_fields(graph: str, with_features: bool) -> None:
    with st.container(horizontal=True):
        _text_field(graph, "columns", "src=user,dst=item,time=ts")
        _number_field(graph, "rows", "all")
        _text_field(graph, "snapshot_order", "spring,summer,autumn")
        _text_field(graph, "member", "edges.csv")
    with st.container(horizontal=True):
        for option in CHOICES:
            if option != "signal_header":
                _choice_field(graph, option)
    if with_features:
        with st.container(horizontal=True):
            _text_field(graph, "features", "amount,rating")
            _text_field(graph, "edge_features", "~/data/edges.npy")
            _text_field(graph, "node_features", "~/data/nodes.npy")
            _number_field(graph, "random_edge_features", "none")
        with st.container(horizontal=True):
            _text_field(graph, "label", "is_fraud")
            _text_field(graph, "positive", "the rare one")


def signal_fields(graph: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _text_field(graph, "signals", "~/data/speeds.csv")
        uploader("Upload signals", "signals", partial(add_signals, graph), several=False)
        _text_field(graph, "signal_columns", "time=day,node=id,value=flow")
        _choice_field(graph, "signal_header")
    show_refusal("signals")


def help_of(option: str) -> Any:
    return field_of(ReadOptions, option).metadata["help"]


def values_of(option: str) -> Any:
    return field_of(ReadOptions, option).metadata["choices"] or (True, False)


def _choice_field(graph: str, option: str) -> None:
    settings = {"help": help_of(option), **bind(graph, option, blank="")}
    st.selectbox(LABELS[option], ["", *values_of(option)], 0, partial(answer_words, option), **settings)


def _text_field(graph: str, option: str, example: str) -> None:
    st.text_input(LABELS[option], placeholder=example, help=help_of(option), **bind(graph, option, blank=""))


def _number_field(graph: str, option: str, placeholder: str) -> None:
    number_field(ReadOptions, option, LABELS[option], placeholder=placeholder, **bind(graph, option))
