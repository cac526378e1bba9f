"""The sidebar's choice of models, and the options that only some of them have."""

from typing import Any

import streamlit as st

from engine.analysis.workloads import listed
from engine.config import RunConfig, applies, is_own_model
from engine.models.specs import EVENT_MODELS, SNAPSHOT_MODELS
from workbench.compare.settings import Settings, setting_field
from workbench.graph_picker import GraphsForm
from workbench.widgets import url
from workbench.widgets.fields import field_of, narrowing_pills
from workbench.widgets.markup import escape


def chosen_models(settings: Settings) -> list[str]:
    """Known before the control is drawn."""
    return url.get_all("model") or settings.asked.get("model", [RunConfig.model])


def pick_models(settings: Settings, sequences: list[str]) -> list[str]:
    """`sequences` names the chosen graphs that are snapshots already."""
    asked = settings.asked.get("model", [RunConfig.model])
    with st.container(gap="xxsmall"):
        models = narrowing_pills(
            "Models",
            "model",
            SNAPSHOT_MODELS if sequences else (*EVENT_MODELS, *SNAPSHOT_MODELS),
            asked,
            help=f"{listed(EVENT_MODELS)} learn from a stream of timed events. {listed(SNAPSHOT_MODELS)} "
            "learn from snapshots: the graph as it was in each period. Each gets a baseline of its own.",
        )
        if sequences:
            st.caption("Only snapshot models fit this graph.")
        if any(map(is_own_model, asked)):
            st.caption("This result's own model is code, which only its command can run again.")
    return models


def model_options(settings: Settings, models: list[str], graphs: GraphsForm) -> dict[str, Any]:
    options: dict[str, Any] = {}
    sequences, unused = graphs.sequences(), graphs.unused_options() - {"window"}

    def wanted(name: str) -> bool:
        return any(applies(name, model) for model in models) and name not in unused

    if wanted("batch_size"):
        hint = "The events that one step trains on, for an event model."
        options["batch_size"] = setting_field(settings, "batch_size", "Batch size", step=100, help=hint)
    for name, label in (("pair_history", "Pair history"), ("convolve_state", "Convolved state")):
        if wanted(name):
            hint, on = field_of(RunConfig, name).metadata["help"], settings.one(name, False)
            options[name] = st.checkbox(label, help=hint, **url.flag(name, bool(on))) or None
    if wanted("window"):
        with st.container(gap="xxsmall"):
            for column, name in zip(st.columns(2, gap="xsmall"), ("window", "stride"), strict=True):
                with column:
                    options |= _length(settings, name, disabled=bool(sequences))
            st.caption(
                f"Not needed: {_say_already(sequences)}."
                if sequences
                else "Events, such as 5000, or durations, such as 7d. The defaults give about 64 snapshots."
            )
    if wanted("snapshots"):
        options["snapshots"] = setting_field(settings, "snapshots", "Snapshots a step")
    if wanted("horizon"):
        options["horizon"] = setting_field(settings, "horizon", "Horizon")
    if wanted("cache"):
        options["cache"] = setting_field(settings, "cache", "Cache (MiB)", step=256)
    return options


def _say_already(sequences: list[str]) -> str:
    return f"{escape(listed(sequences))} {'is' if len(sequences) == 1 else 'are'} already in snapshots"


def _length(settings: Settings, name: str, disabled: bool) -> dict[str, str | None]:
    label, hint = name.capitalize(), field_of(RunConfig, name).metadata["help"]
    if disabled:  # it is empty, and shows no choice that would be ignored
        st.text_input(label, key=f"{name}-disabled", disabled=True, help=hint)
        return {}
    text = st.text_input(
        label, placeholder="default", help=hint, **url.text(name, settings.one(name, "") or "")
    )
    return {name: text.strip() or None}
