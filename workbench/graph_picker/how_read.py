"""How a graph is read: in a line, and in full with the means to correct it."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.questions import AmbiguityError
from workbench.graph_picker.dialogs import close_dialog
from workbench.graph_picker.preview import FilePreview, Look
from workbench.graph_picker.questions import ask, first_rows
from workbench.graph_picker.reading import option_fields, signal_fields
from workbench.graph_picker.sources import Source
from workbench.graph_picker.wording import ROLES, describe_reading, in_short, with_fields
from workbench.store.readings import load_reading, without_features
from workbench.widgets.markup import escape


def summarise(source: Source) -> str:
    """Its columns, whether chosen or guessed, and every other option that is set."""
    reading, phrases = dict(source.reading), []
    with suppress(InputError):
        if source.origin == "own" and (found := first_rows(source.find_file(), reading)) and found.roles:
            roles = dict(found.roles)
            ends = f"{roles.pop('src', '?')} → {roles.pop('dst', '?')}"
            phrases = [ends, *(f"{ROLES[role]}: {column}" for role, column in roles.items())]
            reading.pop("columns", None)
    return " · ".join([*phrases, *describe_reading(reading)])


def edit_reading(source: Source, look: Look, with_features: bool) -> None:
    graph, asked = source.saved_as, False
    reading = load_reading(graph)
    with suppress(InputError):  # its file has yet to be made or downloaded
        file, seen = source.find_file(), look(source, reading if with_features else without_features(reading))
        with st.container():
            _show_remarks(seen, file)
        found = first_rows(file, reading)
        if (
            source.origin == "own"
            and not isinstance(seen.graph, EventGraph)
            and "time" not in (found.roles if found else ())
        ):
            signal_fields(graph)
        ask(graph, file, seen.error, with_features)
        asked = isinstance(seen.error, AmbiguityError) or found is not None or "signals" in reading
    with st.expander("All reading options", expanded=not asked):
        option_fields(graph, with_features)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Done", key="done", type="primary", on_click=close_dialog)
        st.caption("Each choice is saved at once, and holds on every page.")


def _show_remarks(seen: FilePreview, file: Path) -> None:
    part = "" if seen.whole else "**Going by its first rows.** "
    if seen.error:
        st.warning(part + escape(in_short(seen.error, file, "Choose below.")))
    elif seen.graph:
        notes, warnings = (
            [
                escape(with_fields(remark))
                for remark in remarks
                if seen.whole or not remark.startswith("Only the first")
            ]
            for remarks in (seen.graph.notes, seen.graph.warnings)
        )
        st.caption(part + " ".join([*notes, *(f":orange[{warning}]" for warning in warnings)]))
    else:
        st.caption("It is too large to read here. The Graphs page says how it is read.")
