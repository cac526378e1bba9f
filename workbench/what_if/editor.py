"""The Strategy tab: the chosen strategy's diagram, and the editor that makes it one's own."""

import json
import uuid
from base64 import b64encode
from typing import Any

import streamlit as st

from engine.analysis.simulate.schematic import MAX_DRAWN_DEPTH
from engine.errors import InputError
from engine.report.figures.lanes import diagram_figure
from engine.strategies.strategy import Strategy
from engine.strategies.summaries import summary_for
from workbench.store import own_strategies
from workbench.what_if.choices import Choice
from workbench.what_if.controls import choose_strategy
from workbench.widgets.charts import show_chart
from workbench.widgets.diagrams import SCHEMATIC, describe
from workbench.widgets.markup import escape

_TEXT = "what-if-text"
_TROUBLE, _IN_THE_WAY = "what-if-trouble", "what-if-in-the-way"
_SYNTAX = (
    "Each stage runs on a `lane`, which is a thread; lanes work at the same time. A stage comes `after` "
    'others: `"read"` in the same batch, `"write[i-1]"` in the one before, or `"write[i-1-d]"` further back '
    "by the depth. The stage `step` is the optimiser."
)


def editor(choice: Choice, fitted: Strategy | InputError, model: str) -> None:
    """`fitted` is the strategy as it would run, or why it cannot."""
    # A click straight after typing also redraws the page, so the buttons come before all that may move.
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        save, download = _buttons(choice)
    with st.container():  # of its own, so that the text keeps its place and its cursor
        if save:
            _save(choice, None)
        if download:
            _download(choice)
        _show_trouble(choice)
        if isinstance(fitted, InputError):
            st.error(f"**It cannot run.** {escape(str(fitted))}")
        else:
            _diagram(fitted, model)
    st.session_state[_TEXT] = choice.text
    st.html(f"<style>.st-key-{_TEXT} textarea {{ font: 0.8rem/1.45 monospace; white-space: pre; }}</style>")
    st.text_area(
        "Edit it to predict a strategy of your own. Click outside the box, or press Ctrl+Enter, to apply.",
        key=_TEXT,
        height="content",
        on_change=_keep_edit,
        args=[choice],
    )
    st.caption(_SYNTAX)


def _diagram(strategy: Strategy, model: str) -> None:
    drawn = strategy.at_depth(min(strategy.depth, MAX_DRAWN_DEPTH))
    with st.container(gap="xxsmall"):
        describe(strategy, summary_for(strategy, [model]))
        show_chart(diagram_figure(drawn), "diagram")
        depth = f" Drawn at depth {drawn.depth}" + f", not {strategy.depth}" * (drawn != strategy) + "."
        st.caption(SCHEMATIC + depth * strategy.uses_depth)


def _buttons(choice: Choice) -> tuple[bool, bool]:
    """Whether Save and Download were pressed. The box may be newer than `choice`, so neither is disabled."""
    edited: dict[str, Any] = {"on_click": _keep_edit, "args": [choice]}
    save = st.button("Save", key="save-strategy", type="primary", **edited)
    download = st.button("Download", key="download-strategy", icon=":material/download:", **edited)
    if choice.draft:
        with st.popover("Discard the edit"):
            st.button("Discard it", key="discard-strategy", on_click=_delete, args=[choice.draft])
        st.caption("Not saved. It stays in the Strategy box until you save or discard it.")
    elif saved := choice.saved:
        with st.popover("Delete"):
            st.markdown(f"Delete {escape(str(saved.path))}? Results keep their own copy.")
            st.button("Delete it", key="delete-strategy", on_click=_delete, args=[saved])
        if not saved.problem:
            st.caption(f"Saved as {escape(saved.path.name)}. The Compare page offers it as a strategy.")
    return save, download


def _show_trouble(choice: Choice) -> None:
    if trouble := st.session_state.pop(_TROUBLE, None):
        st.error(escape(trouble))
    text, name, held = st.session_state.get(_IN_THE_WAY, (None, "", ""))
    if text != choice.text:
        return
    with st.container(border=True):
        st.markdown(f"**Not saved yet.** {escape(name)} holds other text. To keep both, change your `name`.")
        with st.expander("What would be lost"):
            st.text(held)
        if st.button("Replace it", key="replace-strategy", type="primary"):
            _save(choice, held)


def _keep_edit(choice: Choice) -> None:
    if own_strategies.as_toml(text := st.session_state[_TEXT]) == choice.text:
        return
    try:
        choose_strategy(own_strategies.keep_draft(text, choice.key if choice.draft else None))
    except InputError as error:
        st.session_state[_TROUBLE] = str(error)


def _save(choice: Choice, over: str | None) -> None:
    """`over` is the text of a file in the way, which the user has given up."""
    st.session_state.pop(_IN_THE_WAY, None)
    try:
        path = own_strategies.place_of(choice.text)
        if (held := own_strategies.text_at(path)) not in (None, choice.text, over):
            st.session_state[_IN_THE_WAY] = choice.text, path.name, held
        else:
            choose_strategy(own_strategies.save(choice.text, over).name)
            if choice.draft:
                own_strategies.delete(choice.draft)
    except InputError as error:
        st.session_state[_TROUBLE] = f"Not saved. {error}"
    st.rerun()


def _download(choice: Choice) -> None:
    """`st.download_button` fixes its file and its name before the click, and so before the last edit."""
    name = choice.saved.path.name if choice.saved else f"{getattr(choice.parsed, 'name', 'strategy')}.toml"
    data = b64encode(choice.text.encode(errors="replace")).decode()
    link = json.dumps({"download": name, "href": f"data:application/toml;base64,{data}"})
    script = f"Object.assign(document.createElement('a'), {link.replace('<', '_')}).click()"
    # A script runs only when it is new, so each press has its own.
    st.html(f"<script id='{uuid.uuid4().hex}'>{script}</script>", unsafe_allow_javascript=True)


def _delete(saved: own_strategies.Saved) -> None:
    try:
        own_strategies.delete(saved)
        choose_strategy(None)
    except InputError as error:
        st.session_state[_TROUBLE] = str(error)
