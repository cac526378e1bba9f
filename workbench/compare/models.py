"""The sidebar's choice of models, and the options that only some of them have."""

from typing import Any

import streamlit as st

from engine.analysis.workloads import listed
from engine.config import RunConfig, applies
from engine.models.specs import EVENT_MODELS, SNAPSHOT_MODELS
from workbench.widgets import url
from workbench.widgets.fields import field_of, narrowing_pills, number_field
from workbench.widgets.markup import escape

_KEY = "model"


def chosen_models() -> list[str]:
    """Known before the control is drawn."""
    return url.get_all(_KEY) or [RunConfig().model]


def model_options(sequences: list[str]) -> dict[str, Any]:
    """`sequences` names the chosen graphs that are snapshots already."""
    already = f"{escape(listed(sequences))} {'is' if len(sequences) == 1 else 'are'} made of snapshots"
    offered = SNAPSHOT_MODELS if sequences else (*EVENT_MODELS, *SNAPSHOT_MODELS)
    with st.container(gap="xxsmall"):
        models = _models(offered)
        if sequences:
            st.caption(f"{already}, and the event models need timed events.")
    options: dict[str, Any] = {"model": models}

    def wanted(name: str) -> bool:
        return any(applies(name, model) for model in models)

    if wanted("batch_size"):
        hint = "Events in a batch, for an event model."
        options["batch_size"] = _lasting_number("batch_size", "Batch size", step=100, help=hint)
    if wanted("window"):
        with st.container(gap="xxsmall"):
            for column, name in zip(st.columns(2, gap="xsmall"), ("window", "stride"), strict=True):
                with column:
                    options[name] = _length(name, disabled=bool(sequences))
            st.caption(
                f"{already}, and only events are cut."
                if sequences
                else "Events, such as 5000, or durations, such as 7d. The defaults give about 64 snapshots."
            )
    if wanted("snapshots"):
        options["snapshots"] = _lasting_number("snapshots", "Snapshots a step")
    if wanted("cache"):
        options["cache"] = _lasting_number("cache", "Cache (MiB)", step=256)
    return options


def _models(offered: tuple[str, ...]) -> list[str]:
    return narrowing_pills(
        "Models",
        _KEY,
        offered,
        [RunConfig().model],
        help=f"Events: {listed(EVENT_MODELS)}. Snapshots: {listed(SNAPSHOT_MODELS)}. "
        "Each model gets a baseline of its own.",
    )


def _lasting_number(name: str, label: str, **settings: Any) -> int:
    """It keeps its value while another model hides it."""
    return number_field(RunConfig, name, label, **settings)


def _length(name: str, disabled: bool) -> str | None:
    text = st.text_input(
        name.capitalize(),
        # While disabled it is empty, and shows no choice that would be ignored.
        key=f"{name}-disabled" if disabled else name,
        placeholder=None if disabled else "default",
        disabled=disabled,
        help=field_of(RunConfig, name).metadata["help"],
        persist_state="session",
    )
    return text.strip() or None
