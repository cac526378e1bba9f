"""The list of saved results."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import streamlit as st

from engine.analysis.contents import Contents
from engine.profile.legible import legible
from engine.profile.profile import AnyProfile, Profile
from engine.profile.trace_profile import TraceProfile
from engine.strategies.named import STRATEGIES
from engine.strategies.schedules import SCHEDULES
from engine.util.words import pluralise
from workbench.runs import dialogs, selection
from workbench.runs.search import matches
from workbench.store.explanations import find_verdict
from workbench.store.library import Entry, entries
from workbench.widgets import layout, place, terms, url
from workbench.widgets.markup import escape
from workbench.widgets.pages import PAGES, page_for

PAGE_SIZE = 10


class Row(NamedTuple):
    entry: Entry[Any]
    badges: str
    facts: str

    @property
    def verdict(self) -> str:
        if isinstance(held := self.entry.contents, str):
            return held
        return (self.entry.kind is TraceProfile and find_verdict(self.entry)) or held.verdict

    @property
    def shown(self) -> list[str]:
        return [*re.findall(r"\[(.*?)]", self.badges), self.verdict, self.facts]


def show_listing(known: Mapping[str, Entry[Any]]) -> None:
    chosen = sum(key in known for key in selection.selected_results())
    _introduce(known, chosen)
    left, right = st.columns([2, 3], vertical_alignment="center")
    search = left.text_input(
        "Search",
        placeholder="Search by name, graph, model, strategy, hardware or date",
        icon=":material/search:",
        label_visibility="collapsed",
        key=url.text("search")["key"],
        on_change=url.of_this_page(lambda: url.put(search=st.session_state["search"] or None, page=None)),
    )
    current = {entry.key for kind in get_args(AnyProfile) if (entry := place.pick_current(entries(kind)))}
    rows = [_describe(entry, key in current) for key, entry in known.items()]
    found = [row for row in rows if not search or matches(row.entry, row.shown, search)]
    # The shipped ones go last: a user comes here for their own.
    found.sort(key=lambda row: row.entry.origin == "recorded")
    start = 0
    with right.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        with st.popover("What the names mean", type="tertiary"):
            for words in (("strategy", *STRATEGIES), ("baseline", "depth"), ("schedule", *SCHEDULES)):
                terms.explain(*words)
        st.space("stretch")
        total = pluralise(len(known), "result")
        notes = [f"{len(found)} of {total}" if len(found) < len(known) else total]
        notes += [f"{pluralise(chosen, 'run')} chosen for Side by side"] * bool(chosen)
        st.caption(" · ".join(notes), width="content")
        if (pages := math.ceil(len(found) / PAGE_SIZE)) > 1:
            page = st.pagination(pages, width=280, **url.one_of("page", range(1, pages + 1), 1))
            start = PAGE_SIZE * (page - 1)
    for row in found[start : start + PAGE_SIZE]:
        _show_row(row)
    if known and not found:
        st.info("No result matches every word. Try fewer.")


def _introduce(known: Mapping[str, Entry[Any]], chosen: int) -> None:
    own = sum(entry.origin != "recorded" for entry in known.values())
    gist = f"You have {pluralise(own, 'result') if own else 'no result'} of your own"
    gist += f", and {pluralise(len(known) - own, 'example')}." if len(known) > own else "."
    layout.verdict(f"**{gist}** A result holds the runs that were measured together; a run is one training.")
    if chosen > 1:
        layout.next_step("Open the **Side by side** tab, to compare the runs that you ticked.")
    elif own:
        layout.next_step("**Open** a result, or tick **Side by side** on two to compare their fastest runs.")
    else:
        layout.next_step("Press **Run** on the Compare page to measure one, or **Open** a recorded example.")


def _describe(entry: Entry[Any], is_current: bool) -> Row:
    if isinstance(held := entry.contents, str):
        return Row(entry, ":red-badge[Unreadable]", "")
    badges = layout.badges(entry)
    if is_current:
        badges += f" :blue-badge[Shown on {PAGES[page_for(entry.kind.kind)].title}]"
    facts = [held.traits.name] * (held.traits.name not in entry.name)
    facts += [held.makeup, held.hardware, held.created[:10]]
    facts += [legible(entry.path.name)] * (entry.origin == "copied")
    return Row(entry, badges, " · ".join(facts))


def _show_row(row: Row) -> None:
    entry, held = row.entry, row.entry.contents
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"saved-{entry.key}"):
        with st.container(gap="xxsmall"):
            st.markdown(f"**{escape(entry.name)}** {row.badges}  \n{escape(row.verdict)}")
            if row.facts:
                st.caption(escape(row.facts))
        if not isinstance(held, str):
            if entry.kind in (Profile, TraceProfile):
                _choose(entry, held)
                place.link("what_if", ":primary[What if]", profile=entry.key)
            place.link(page_for(entry.kind.kind), ":primary[**Open**]", profile=entry.key)
        if _button(entry, "Command to rerun", disabled=isinstance(held, str)):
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
        if not st.session_state[key]:
            selection.unselect(entry.key)
        elif entry.key not in selection.selected_results():
            selection.select(entry.key, held.winner)

    key = f"choose-{entry.key}"
    st.session_state[key] = entry.key in selection.selected_results()
    st.checkbox("Side by side", key=key, on_change=url.of_this_page(toggle))


def _button(entry: Entry[Any], label: str, **settings: Any) -> bool:
    return st.button(label, key=f"{label.split()[0].lower()}-{entry.key}", type="tertiary", **settings)
