"""What the pages share: where a result came from, its figures and its tabs."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from engine.analysis.machines import hardware, machine_facts
from engine.profile.profile import AnyProfile
from workbench.store.library import Entry
from workbench.widgets.markup import code, escape

BADGES = {
    "recorded": ":orange-badge[Recorded elsewhere]",
    "measured": ":green-badge[Measured here]",
    "copied": ":gray-badge[Copied in]",
    "uploaded": ":gray-badge[Uploaded]",
}


def badges(entry: Entry) -> str:
    return BADGES[entry.origin] + " :red-badge[Incomplete]" * entry.incomplete


def provenance(entry: Entry, profile: AnyProfile, on_gpu: bool, facts: Sequence[str]) -> None:
    """`facts` are Markdown, and say what was run."""
    parts = [f"on **{escape(hardware(profile.machine, on_gpu))}**, {escape(profile.created[:10])}", *facts]
    if entry.origin == "recorded":
        parts.append("press **Run** to measure this machine")
    with st.container(gap="xxsmall", key="provenance"):
        st.markdown(f"{badges(entry)} {' · '.join(parts)}")
        st.markdown(code(profile.command))

    for warning in profile.warnings:
        st.warning(escape(warning))


def metrics(figures: Sequence[tuple[str, str, str | None]]) -> None:
    """Each has a label, a value and a detail."""
    for column, (label, value, detail) in zip(st.columns(len(figures)), figures, strict=True):
        column.metric(
            label, value, detail, delta_color="off", delta_arrow="off", border=True, height="stretch"
        )


@st.fragment
def tabs(parts: Mapping[str, Callable[[], None]], key: str) -> None:
    """Only the open tab is made. Drawing every chart at once doubles the wait for the first."""
    for tab, draw in zip(st.tabs(list(parts), key=key, on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def machine_caption(profile: AnyProfile) -> None:
    st.caption("**Machine:** " + escape(" · ".join(machine_facts(profile.machine))))
