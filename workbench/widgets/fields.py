"""Widgets for the fields of an `Options` class, so that limits and help are defined once."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from engine.analysis.workloads import listed
from engine.config import applies
from engine.errors import InputError
from engine.instrument import machine
from engine.util.options import Options
from engine.util.words import pluralise
from workbench.widgets import url
from workbench.widgets.markup import escape


def field_of(options: type[Options], name: str) -> dataclasses.Field[Any]:
    return next(spec for spec in dataclasses.fields(options) if spec.name == name)


def number_field(options: type[Options], name: str, label: str, **settings: Any) -> Any:
    """Its default is `value`, or else the option's. With a `key`, the caller keeps it, and not the URL.

    It takes any number, so `check_numbers` must see it before anything runs.
    """
    spec = field_of(options, name)
    default, kind = settings.pop("value", spec.default), spec.metadata["kind"]
    held = {"value": default, "step": kind(1)} if "key" in settings else url.number(name, kind, default)
    return st.number_input(label, **{"help": spec.metadata["help"], **held, **settings})


def check_numbers(options: type[Options], values: Mapping[str, Any]) -> None:
    """Refuse one that is beyond its option's limits, naming its field."""
    for spec in dataclasses.fields(options):
        value, limits = values.get(spec.name), spec.metadata["limits"]
        if limits and isinstance(value, int | float) and not limits[0] <= value <= limits[1]:
            label = spec.name.replace("_", " ").capitalize()
            raise InputError(f"{label} must be from {limits[0]:,} to {limits[1]:,}, not {value:,}.")


def narrowing_pills(
    label: str, name: str, offered: Sequence[Any], default: Sequence[Any], **settings: Any
) -> list[Any]:
    """Several of `offered`, in its order. A choice that is no longer offered is dropped."""
    default = [value for value in default if value in offered] or offered[:1]
    chosen = st.pills(
        label, offered, selection_mode="multi", **url.several_of(name, offered, default), **settings
    )
    return [value for value in offered if value in chosen]


def carry_over(asked: Mapping[str, list[Any]], names: Sequence[str], models: Sequence[str]) -> dict[str, Any]:
    """Those of a result's settings that no control shows, without which a run would not repeat it."""
    carried = {
        name: values[0] if len(values) == 1 else values
        for name, values in asked.items()
        if name in names and any(applies(name, model) for model in models)
    }
    described = "; ".join(f"{name.replace('_', ' ')} {listed(map(str, asked[name]))}" for name in carried)
    label = f"Keep this result's other settings: {escape(described)}"
    return carried if carried and st.checkbox(label, **url.flag("keep", True)) else {}


def device_field(default: str = "cuda") -> str:
    """The CPU or the GPU, with the hardware named below."""
    has_gpu = machine.gpu_available()
    with st.container(gap="xxsmall"):
        device = st.segmented_control(
            "Device",
            ["cpu", "cuda"],
            format_func={"cpu": "CPU", "cuda": "GPU"}.__getitem__,
            required=True,
            disabled=not has_gpu,
            **url.one_of("device", ["cpu", "cuda"][: 1 + has_gpu], default if has_gpu else "cpu"),
        )
        cores = pluralise(machine.usable_cores(), "CPU core")
        st.caption(
            f"{escape(machine.gpu_name() or 'A GPU')}; {cores}."
            if has_gpu
            else f"No NVIDIA GPU found; {cores}."
        )
    return device or "cpu"
