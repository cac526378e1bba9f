"""Widgets whose values the URL holds, so that a reload, Back or a bookmark shows the same view.

Each function gives a widget's keywords. Its key is `name`, and the URL holds only what is not the default.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from workbench.widgets.markup import escape

Query = dict[str, list[str]]

_LARGEST = 2**53 - 1  # that a browser can hold
_TRAILS, _PAGE = "url-trails", "url-page"
_LEFT: ContextVar[str | None] = ContextVar("left", default=None)
"""The page whose callback is running, if the user is on another by now."""


def arrive(page: str) -> bool:
    """Note what follows under this page's name, and say whether the user has just come to it."""
    if moved := st.session_state.get(_PAGE) != page:
        st.session_state[_PAGE] = page
        _trail().clear()
    read()
    return moved


def of_this_page(callback: Callable[[], None]) -> Callable[[], None]:
    """For an `on_change` that reads or changes the URL.

    A click on a link may overtake the edit before it. Streamlit then calls back for every widget of the old
    page, even after the new one has begun to draw. What they change belongs to the old page.
    """
    page, script = st.session_state.get(_PAGE), _script()

    def call() -> None:
        token = _LEFT.set(None if _script() == script else page)
        try:
            callback()
        finally:
            _LEFT.reset(token)

    return call


def left_at(page: str) -> Query:
    """The last query that this tab had on a page."""
    return next(reversed(st.session_state.get(_TRAILS, {}).get(page, [])), {})


def read() -> Query:
    if left := _LEFT.get():
        return dict(left_at(left))
    given, trail = {name: st.query_params.get_all(name) for name in st.query_params}, _trail()
    if trail and given == trail[-1]:
        return given
    context = get_script_run_ctx()
    # The browser learns of a new URL a round trip late, so a quick second click still brings the old one.
    if given in trail and not (context and context.is_history_navigation):
        st.query_params.from_dict(trail[-1])
        return dict(trail[-1])
    trail[:] = [given]
    return dict(given)


def get_all(name: str) -> list[str]:
    return read().get(name, [])


def get(name: str) -> str | None:
    return next(reversed(get_all(name)), None)


def put(**changes: object) -> None:
    """Each is a value or a list, and `None` removes it. All make one entry in the browser's history."""
    before = read()
    after = {name: texts for name, texts in (before | to_query(changes)).items() if texts}
    if after != before:
        _trail().append(after)
        if not _LEFT.get():
            st.query_params.from_dict(after)


def to_query(values: dict[str, Any]) -> Query:
    return {
        name: [] if value is None else list(map(str, value if isinstance(value, list | tuple) else [value]))
        for name, value in values.items()
    }


def one_of(name: str, offered: Collection[Any], default: Any) -> dict[str, Any]:
    known = _keep_offered(name, offered)
    return _bind(name, known[-1] if known else default, default)


def several_of(name: str, offered: Collection[Any], default: Sequence[Any]) -> dict[str, Any]:
    """An empty value in the URL says that none is chosen."""
    default = [value for value in default if value in offered]
    chosen = [] if get_all(name) == [""] else _keep_offered(name, offered) or default

    def remember() -> None:
        now = st.session_state[name]
        put(**{name: None if set(now) == set(default) else now or ""})

    set_widget(name, chosen)
    return {"key": name, "on_change": of_this_page(remember)}


def number(name: str, kind: type[int] | type[float], default: float | None) -> dict[str, Any]:
    """It has no limits, since the browser would keep a number beyond them from us. The page checks it."""
    value = default
    with suppress(ValueError):
        if abs(given := kind(get(name) or "")) <= _LARGEST:
            value = given
    # Only a field that starts empty can be emptied.
    return {"value": None if default is None else "min", "step": kind(1), **_bind(name, value, default)}


def text(name: str, default: str = "") -> dict[str, Any]:
    return _bind(name, default if (given := get(name)) is None else given, default)


def flag(name: str, default: bool) -> dict[str, Any]:
    return one_of(name, (True, False), default)


def set_widget(key: str, value: object) -> None:
    """Every value that is set goes to the browser, where it would undo an edit that is on its way here.

    A fragment's redrawing follows a whole one, so the browser then has the values that we do.
    """
    context, state = get_script_run_ctx(), st.session_state
    if not (context and context.fragment_ids_this_run and key in state and state[key] == value):
        state[key] = value


def _bind(name: str, value: object, default: object) -> dict[str, Any]:
    def remember() -> None:
        now = st.session_state[name]
        put(**{name: None if now == default else now})

    set_widget(name, value)
    return {"key": name, "on_change": of_this_page(remember)}


def _keep_offered(name: str, offered: Collection[Any]) -> list[Any]:
    by_text, given = {str(value): value for value in offered}, dict.fromkeys(get_all(name))
    # Later on, a choice falls away because of the user's own change, and may come back with the next.
    from_outside = len(_trail()) == len(st.session_state[_TRAILS]) == 1
    told = st.session_state.setdefault("url-told", set())
    for choice in {f"{name}={each[:60]}" for each in given if each not in by_text and from_outside} - told:
        told.add(choice)
        st.toast(f"The address asks for {escape(choice)}, which is not on offer here.")
    return [by_text[each] for each in given if each in by_text]


def _script() -> str | None:
    context = get_script_run_ctx()
    return context.page_script_hash if context else None


def _trail() -> list[Query]:
    """The queries of this visit to the page, the present one last."""
    return st.session_state.setdefault(_TRAILS, {}).setdefault(_LEFT.get() or st.session_state.get(_PAGE), [])
