"""Shows a command for a shell the same way on every page."""

import streamlit as st

from workbench.store.commands import Command
from workbench.widgets.markup import code, escape


def show_command(command: Command) -> None:
    st.markdown(code(command.line))
    if command.caveat:
        st.caption(escape(command.caveat))
