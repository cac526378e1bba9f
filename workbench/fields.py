"""Widgets for the fields of an `Options` class, so that limits and help are defined once."""

import dataclasses
from typing import Any

import streamlit as st

from engine.config import Options


def field_of(options: type[Options], name: str) -> dataclasses.Field[Any]:
    return next(spec for spec in dataclasses.fields(options) if spec.name == name)


def number_field(options: type[Options], name: str, label: str, **overrides: Any) -> Any:
    spec = field_of(options, name)
    low, high = spec.metadata["limits"]
    settings = {"value": spec.default, "help": spec.metadata["help"], "key": name, **overrides}
    return st.number_input(label, min_value=low, max_value=high, **settings)
