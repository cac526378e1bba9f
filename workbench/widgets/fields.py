"""Widgets for the fields of an `Options` class, so that limits and help are defined once."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import streamlit as st

from engine.instrument import machine
from engine.util.options import Options
from engine.util.words import pluralise
from workbench.widgets.markup import escape


def field_of(options: type[Options], name: str) -> dataclasses.Field[Any]:
    return next(spec for spec in dataclasses.fields(options) if spec.name == name)


def number_field(options: type[Options], name: str, label: str, **overrides: Any) -> Any:
    spec = field_of(options, name)
    low, high = spec.metadata["limits"]
    settings = {"value": spec.default, "help": spec.metadata["help"], "key": name, **overrides}
    return st.number_input(label, min_value=low, max_value=high, **settings)


def narrowing_pills(
    label: str, key: str, offered: Sequence[str], default: Sequence[str], **settings: Any
) -> list[str]:
    """Several of `offered`, in its order. A choice that is no longer offered is dropped."""
    before = list(st.session_state.get(key, default))
    kept = [value for value in before if value in offered]
    if key not in st.session_state or kept != before:
        st.session_state[key] = kept or [offered[0]]
    chosen = st.pills(label, offered, selection_mode="multi", key=key, **settings)
    return [value for value in offered if value in chosen]


def device_field() -> str:
    """The CPU or the GPU, with the hardware named below."""
    has_gpu = machine.gpu_available()
    with st.container(gap="xxsmall"):
        device = st.segmented_control(
            "Device",
            ["cpu", "cuda"],
            default="cuda" if has_gpu else "cpu",
            format_func={"cpu": "CPU", "cuda": "GPU"}.__getitem__,
            required=True,
            disabled=not has_gpu,
            key="device",
        )
        cores = pluralise(machine.usable_cores(), "CPU core")
        st.caption(
            f"{escape(machine.gpu_name() or 'A GPU')}; {cores}."
            if has_gpu
            else f"No NVIDIA GPU found; {cores}."
        )
    return device or "cpu"
