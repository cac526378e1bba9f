"""The reading options, as the fields of a sidebar."""

from functools import partial
from typing import Any

import streamlit as st

from engine.graphs.options import ReadOptions
from workbench.graph_picker.chosen import bind
from workbench.graph_picker.wording import LABELS, answer_words
from workbench.widgets.fields import field_of, number_field

CHOICES = ("bipartite", "date_order", "decimal", "missing", "delimiter", "header")
"""The options that have a few fixed values."""


def table_fields(graph: str, example: str = "src=user,dst=item,time=ts") -> None:
    _text_field(graph, "columns", example)
    _number_field(graph, "rows", "all")
    for option in CHOICES:
        settings = {"placeholder": "ask if in doubt", "help": help_of(option), **bind(graph, option)}
        st.selectbox(LABELS[option], values_of(option), None, partial(answer_words, option), **settings)
    _text_field(graph, "snapshot_order", "spring,summer,autumn")
    _text_field(graph, "member", "edges.csv")


def feature_fields(graph: str) -> None:
    _text_field(graph, "features", "amount,rating")
    _text_field(graph, "edge_features", "~/data/edges.npy")
    _text_field(graph, "node_features", "~/data/nodes.npy")
    _number_field(graph, "random_edge_features", "none")


def help_of(option: str) -> Any:
    return field_of(ReadOptions, option).metadata["help"]


def values_of(option: str) -> Any:
    return field_of(ReadOptions, option).metadata["choices"] or (True, False)


def _text_field(graph: str, option: str, example: str) -> None:
    st.text_input(LABELS[option], placeholder=example, help=help_of(option), **bind(graph, option, blank=""))


def _number_field(graph: str, option: str, placeholder: str) -> None:
    number_field(ReadOptions, option, LABELS[option], placeholder=placeholder, **bind(graph, option))
