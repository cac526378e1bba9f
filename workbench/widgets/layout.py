"""What the pages share: the verdict, where a result came from, its figures and its tabs."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from engine.analysis.machines import hardware, machine_facts
from engine.profile.profile import AnyProfile
from engine.util.words import pluralise
from workbench.store.commands import result_command
from workbench.store.library import Entry
from workbench.widgets import url
from workbench.widgets.command import show_command
from workbench.widgets.markup import escape

BADGES = {
    "recorded": ":orange-badge[Recorded elsewhere]",
    "measured": ":green-badge[Measured here]",
    "copied": ":gray-badge[From a saved file]",
    "uploaded": ":gray-badge[Uploaded]",
}


def badges(entry: Entry) -> str:
    return BADGES[entry.origin] + " :red-badge[Incomplete]" * entry.incomplete


def with_sidebar(results: Callable[[], None], controls: Callable[[], None]) -> None:
    try:
        results()
    finally:  # last, so that the browser draws the answer first; and even if the profile is unreadable
        with st.sidebar:
            controls()


def verdict(markdown: str) -> None:
    """The page's headline: one plain sentence, with its gist in bold."""
    with st.container(key="verdict"):
        st.markdown(markdown)


def next_step(markdown: str) -> None:
    """What the reader might do now, by naming a control or a tab."""
    with st.container(key="next-step"):
        st.markdown(f":blue-badge[Next] {markdown}")


def provenance(
    entry: Entry, profile: AnyProfile, on_gpu: bool, facts: Sequence[str], notes: Sequence[str] = ()
) -> DeltaGenerator:
    """One line, of the machine and a few short `facts`. The `notes` on method fold away. Both are Markdown.

    It returns the fold, to which a page may add.
    """
    machine, count = escape(hardware(profile.machine, on_gpu)), len(profile.warnings)
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", key="provenance"):
        st.markdown(f"{badges(entry)} {' · '.join([*facts, f'on {machine}'])}", width="stretch")
        label = "How it was measured" + f" :orange-badge[{pluralise(count, 'caveat')}]" * bool(count)
        fold = st.popover(label, type="tertiary")
    with fold, st.container(key="method", width=620):
        for warning in profile.warnings:
            st.warning(escape(warning))
        for note in notes:
            st.markdown(note)
        st.markdown(f"Measured on {escape(profile.created[:10])}, on {machine}, by this command:")
        show_command(result_command(entry, profile))
    return fold


def metrics(figures: Sequence[tuple[str, str, str | None]]) -> None:
    """Each has a label, a value and a detail."""
    for column, (label, value, detail) in zip(st.columns(len(figures)), figures, strict=True):
        column.metric(
            label, value, detail, delta_color="off", delta_arrow="off", border=True, height="stretch"
        )


@st.fragment
def tabs(parts: Mapping[str, Callable[[], None]]) -> None:
    """Only the open tab is made. Drawing every chart at once doubles the wait for the first."""
    names = list(parts)
    for tab, draw in zip(st.tabs(names, **url.one_of("tab", names, names[0])), parts.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def machine_caption(profile: AnyProfile) -> None:
    st.caption("**Machine:** " + escape(" · ".join(machine_facts(profile.machine))))
