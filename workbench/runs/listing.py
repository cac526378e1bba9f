"""The list of saved profiles, and its search."""

import math
from collections.abc import Mapping
from typing import Any

import streamlit as st

from engine.analysis.contents import Contents
from engine.profile.profile import Profile
from engine.util.words import pluralise
from workbench.runs import dialogs, selection
from workbench.runs.store import contents
from workbench.store.library import Entry
from workbench.widgets.layout import badges
from workbench.widgets.markup import escape

PAGE_SIZE = 10

# A profile's kind → what it is, what it counts, and the page that shows it.
_KINDS = {
    "compare": ("Strategies", "run", "compare"),
    "kernels": ("Kernels", "schedule", "kernels"),
    "trace": ("Trace", "", "traces"),
}


def show_listing(known: Mapping[str, Entry[Any]]) -> None:
    left, right = st.columns(2, vertical_alignment="center")
    search = left.text_input(
        "Search",
        placeholder="Search by name, graph, model, strategy, hardware or date",
        icon=":material/search:",
        label_visibility="collapsed",
        key="search",
        bind="query-params",
    )
    found = [entry for entry in known.values() if _matches(entry, search)]
    # The shipped ones go last: a user comes here for their own.
    found.sort(key=lambda entry: entry.origin == "recorded")
    start = 0
    with right.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        total, chosen = pluralise(len(known), "profile"), len(selection.selected())
        notes = [f"{len(found)} of {total}" if len(found) < len(known) else total]
        notes += [f"{pluralise(chosen, 'run')} chosen for Side by side"] * bool(chosen)
        st.caption(" · ".join(notes), width="content")
        if (pages := math.ceil(len(found) / PAGE_SIZE)) > 1:
            start = PAGE_SIZE * (
                st.pagination(pages, max_visible_pages=5, key="page", bind="query-params") - 1
            )
    for entry in found[start : start + PAGE_SIZE]:
        _row(entry)
    if not found:
        st.info("No profile matches every word." if known else "There is no profile yet. Run or upload one.")


def _matches(entry: Entry[Any], search: str) -> bool:
    held = contents(entry)
    about = [held] if isinstance(held, str) else [*_facts(entry, held), *held.labels, held.command]
    text = " ".join([entry.name, entry.key, entry.origin, *about]).casefold()
    return all(word in text for word in search.casefold().split())


def _facts(entry: Entry[Any], held: Contents) -> list[str]:
    what, noun, _ = _KINDS[entry.kind.kind]
    size = f"{what}, {pluralise(len(held.labels), noun)}" if held.labels else what
    return [fact for fact in (size, *held.subjects, held.hardware, held.created[:10]) if fact]


def _row(entry: Entry[Any]) -> None:
    held = contents(entry)
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"saved-{entry.key}"):
        with st.container(gap="xxsmall"):
            badge = ":red-badge[Unreadable]" if isinstance(held, str) else badges(entry)
            st.markdown(f"**{escape(entry.name)}** {badge}")
            st.caption(escape(held if isinstance(held, str) else " · ".join(_facts(entry, held))))
        if not isinstance(held, str):
            if entry.kind is Profile:
                _choose(entry, held)
                _link(entry, "What if", "what_if")
            _link(entry, "Open", _KINDS[entry.kind.kind][2])
        if _button(entry, "Command", disabled=isinstance(held, str)):
            dialogs.repeat(entry)
        if _button(entry, "Rename"):
            dialogs.rename(entry)
        shipped = entry.origin == "recorded"
        if _button(
            entry, "Delete", disabled=shipped, help="It ships with the workbench." if shipped else None
        ):
            dialogs.delete(entry)


def _choose(entry: Entry[Any], held: Contents) -> None:
    def toggle() -> None:
        selection.unselect(entry.key)
        if st.session_state[key]:
            selection.select([*selection.selected(), selection.token(entry.key, held.fastest)])

    key = f"choose-{entry.key}"
    st.session_state[key] = any(selection.parts(run)[0] == entry.key for run in selection.selected())
    st.checkbox("Side by side", key=key, on_change=toggle)


def _link(entry: Entry[Any], label: str, folder: str) -> None:
    # Streamlit knows a page by its path, so a stand-in names it.
    page = st.Page(lambda: None, title=label, url_path=folder, default=folder == "compare")
    st.page_link(page, label=f":primary[{label}]", query_params={"profile": entry.key})


def _button(entry: Entry[Any], label: str, **settings: Any) -> bool:
    return st.button(label, key=f"{label.lower()}-{entry.key}", **settings)
