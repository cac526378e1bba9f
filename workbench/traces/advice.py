"""What to change in a program, each with its predicted gain and the PyTorch that does it."""

import streamlit as st

from engine.profile.trace_profile import TraceProfile
from engine.report.trace_words import NO_ADVICE, describe_gain
from workbench.store.explanations import Explained
from workbench.store.library import Entry
from workbench.what_if.trace_controls import as_params
from workbench.widgets import place
from workbench.widgets.markup import escape, escape_with_code


def show_advice(entry: Entry[TraceProfile], shown: Explained) -> None:
    found = shown.found
    for number, advice in enumerate(found.advice, start=1):
        words, lines = st.container(border=True).columns([2, 3], gap="medium")
        words.markdown(f"**{number}\\. {escape(advice.title)}**  \nPredicted: {describe_gain(advice)}.")
        with words:
            params = as_params(advice.change, found)
            place.link("what_if", ":primary[See its predicted timeline]", entry.key, **params)
        lines.code(advice.code, language=None, wrap_lines=True)
    if found.advice:
        st.caption(
            "Each gain comes from replaying this trace with that change alone. Once you have made one, "
            "record the program again, and open **Before and after**."
        )
    else:
        st.markdown(f"{escape(NO_ADVICE)} What is left is to make the critical path's own work smaller.")
        place.link("what_if", ":primary[Predict what that would gain]", entry.key)
    if notes := dict.fromkeys([*found.notes, *found.obstacles.values()]):
        st.markdown("**Also worth knowing**" + "".join(f"\n- {escape_with_code(note)}" for note in notes))
