"""The Strategy tab: the chosen strategy's diagram, and the editor that makes it one's own."""

from collections.abc import Callable

import streamlit as st

from engine.analysis.simulate.schematic import MAX_DRAWN_DEPTH
from engine.errors import InputError
from engine.report.figures.lanes import diagram_figure
from engine.strategies.strategy import Strategy
from workbench.store import own_strategies
from workbench.what_if.choices import DRAFT, Choice, draft, set_draft
from workbench.widgets import url
from workbench.widgets.charts import show_chart
from workbench.widgets.diagrams import SCHEMATIC, describe
from workbench.widgets.markup import escape

_TEXT = "what-if-text"
_TROUBLE = "what-if-trouble"
_SYNTAX = (
    'Each stage has a `lane`, and comes `after` others: `"read"` in the same batch, `"write[i-1]"` in the '
    'one before, or `"write[i-1-d]"` further back by the depth. Press Ctrl+Enter to apply an edit.'
)


def editor(choice: Choice, fitted: Strategy | InputError) -> None:
    """`fitted` is the strategy as it would run, or why it cannot."""
    with st.container():  # of its own, so that the text keeps its place and its cursor
        if isinstance(fitted, InputError):
            st.error(f"**Refused.** {escape(str(fitted))}")
        else:
            _diagram(fitted)
        if choice.key != DRAFT and draft() is not None:
            st.caption(
                ":orange[You have an unsaved edit, in the Strategy box. Editing this one replaces it.]"
            )
    st.session_state[_TEXT] = choice.text
    st.html(f"<style>.st-key-{_TEXT} textarea {{ font: 0.8rem/1.45 monospace; white-space: pre; }}</style>")
    st.text_area(
        "Edit it, to predict a strategy of your own", key=_TEXT, height="content", on_change=_keep_edit
    )
    if trouble := st.session_state.pop(_TROUBLE, None):
        st.error(escape(trouble))
    with st.container(horizontal=True, vertical_alignment="center"):
        _buttons(choice)
    st.caption(_SYNTAX)


def _diagram(strategy: Strategy) -> None:
    drawn = strategy.at_depth(min(strategy.depth, MAX_DRAWN_DEPTH))
    with st.container(gap="xxsmall"):
        describe(strategy)
        show_chart(diagram_figure(drawn), "diagram")
        depth = f" Drawn at depth {drawn.depth}" + f", not {strategy.depth}" * (drawn != strategy) + "."
        st.caption(SCHEMATIC + depth * strategy.uses_depth)


def _buttons(choice: Choice) -> None:
    text, saved = choice.text, choice.saved
    try:
        path = saved.path if saved else own_strategies.place_of(text)
    except InputError:
        path = None
    held = own_strategies.text_at(path) if path and not saved else None
    if path and held not in (None, text):
        with st.popover(f"Save over {escape(path.name)}", type="primary"):
            st.markdown(
                "It holds other text, which would be lost. To keep both, change your strategy's `name`."
            )
            st.text(held)
            st.button("Replace it", key="replace-strategy", on_click=_make_attempt(_save, choice, held))
    elif not saved:
        label = f"Save as {escape(path.name)}" if path else "Save"
        st.button(
            label,
            key="save-strategy",
            type="primary",
            disabled=not path,
            on_click=_make_attempt(_save, choice, None),
        )
    file = path.name if path else "strategy.toml"
    icon = ":material/download:"
    st.download_button(
        "Download", text, file, "application/toml", key="download-strategy", on_click="ignore", icon=icon
    )
    if choice.key == DRAFT:
        with st.popover("Discard the edit"):
            st.button("Discard it", key="discard-strategy", on_click=_discard)
    if saved:
        with st.popover("Delete"):
            st.markdown(f"Delete {escape(str(saved.path))}? Profiles keep their own copy.")
            st.button("Delete it", key="delete-strategy", on_click=_make_attempt(_delete, saved))
        if not saved.problem:
            st.caption("Saved. The Compare page offers it among its strategies.")


def _make_attempt(action: Callable[..., None], *arguments: object) -> Callable[[], None]:
    def attempt() -> None:
        try:
            action(*arguments)
        except InputError as error:
            st.session_state[_TROUBLE] = str(error)

    return attempt


def _keep_edit() -> None:
    set_draft(st.session_state[_TEXT])
    url.put(strategy=DRAFT)


def _save(choice: Choice, over: str | None) -> None:
    # A click straight after typing brings the edit with it, so the box is newer than `choice`.
    text = st.session_state[_TEXT]
    url.put(strategy=own_strategies.save(text, over).name)
    if choice.key == DRAFT or text != choice.text:
        set_draft(None)


def _discard() -> None:
    set_draft(None)
    url.put(strategy=None)


def _delete(saved: own_strategies.Saved) -> None:
    own_strategies.delete(saved)
    url.put(strategy=None)
