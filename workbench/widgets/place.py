"""What the user is looking at, which every page shares: the current result of each kind, and their job.

The URL names the results as `profile`. With none of a kind named, the user's latest is the current one.
A page that takes several kinds shows the last that the URL names.
"""

from collections.abc import Mapping
from itertools import chain
from typing import Any, get_args

import streamlit as st

from engine.profile.profile import AnyProfile
from workbench.store.library import Entry, Kind, all_entries, entries
from workbench.widgets import url
from workbench.widgets.pages import PAGES, streamlit_page

PROFILE, JOB = "profile", "job"
FOLLOWED = "followed-job"
"""In the session, since Back may lead to a URL from before the job began."""
_UNNAMED, _SEEN = "unnamed-results", "seen-results"
_KINDS = {kind.kind: kind for kind in get_args(AnyProfile)}


def open_result(kind: type[Kind]) -> Entry[Kind] | None:
    return pick_current(entries(kind))


def list_results(page: str) -> dict[str, Entry[Any]]:
    """Those that a page takes. A file that cannot be read counts as of its first kind."""
    known: dict[str, Entry[Any]] = {}
    for kind in PAGES[page].kinds:
        known |= {key: entry for key, entry in entries(_KINDS[kind]).items() if key not in known}
    return known


def open_page(page: str) -> Entry[Any] | None:
    """The result that a page shows, which is noted as the last that the user looked at."""
    known = list_results(page)
    if named := [key for key in url.get_all(PROFILE) if key in known]:
        current: Entry[Any] | None = known[named[-1]]
    else:
        current = next(filter(None, (open_result(_KINDS[kind]) for kind in PAGES[page].kinds)), None)
    if current is not None:
        seen = st.session_state.get(_SEEN, [])
        st.session_state[_SEEN] = [*(key for key in seen if key != current.key), current.key]
    return current


def pick_current(known: Mapping[str, Entry[Kind]]) -> Entry[Kind] | None:
    """`known` are of one kind. A check of a prediction belongs to the result that it checks."""
    if named := [key for key in url.get_all(PROFILE) if key in known]:
        return known[named[-1]]
    # A result that arrives from elsewhere must not change the settings under the user's hand.
    held = st.session_state.setdefault(_UNNAMED, [])
    shipped = [entry for entry in known.values() if entry.origin == "recorded"]
    own = [e for e in known.values() if e.origin != "recorded" and not (e.request and e.request.checks)]
    readable = (entry for entry in own if not isinstance(entry.contents, str))
    current = next(
        chain((known[key] for key in held if key in known), readable, shipped, known.values()), None
    )
    if current is not None and current.key not in held:
        held.append(current.key)
    return current


def arrive(page: str) -> None:
    """Call it before the page is drawn. On a new page, a recording gives way to a result of the user's."""
    if url.arrive(page):
        held = st.session_state.get(_UNNAMED, [])
        st.session_state[_UNNAMED] = [key for key in held if not key.startswith("recorded/")]


def show(key: str) -> None:
    """Make it the current result. The page's controls then show its settings, on the same tab."""
    edits = url.read().keys() - {PROFILE, JOB, "tab"}
    url.put(**dict.fromkeys(edits), profile=profiles_with(key))


def profiles_with(key: str) -> list[str]:
    """The results that the URL names, with this one in the place of any of its kind."""
    kinds = {each: entry.kind for each, entry in all_entries().items()}
    return [*(each for each in url.get_all(PROFILE) if each in kinds and kinds[each] != kinds.get(key)), key]


def link(page: str, label: str, profile: str | None = None, icon: str | None = None, **params: Any) -> None:
    """To the page in that folder, with `params` set on top of how the user left it.

    It carries the whole query. To add to that on arrival would put an entry in the way of Back.
    """
    profile = profile or _find_last_seen(page)
    profiles = url.get_all(PROFILE) if profile is None else profiles_with(profile)
    query = url.left_at(page)
    if _of_kind(query.get(PROFILE, []), page) != _of_kind(profiles, page):
        query = {}  # those edits were to another result's settings
    query = query | url.to_query({PROFILE: profiles, JOB: st.session_state.get(FOLLOWED), **params})
    st.page_link(
        streamlit_page(page),
        label=label,
        icon=icon,
        query_params={name: texts for name, texts in query.items() if texts},
    )


def _find_last_seen(page: str) -> str | None:
    """If it is of another kind than the page would open on."""
    kinds, known = PAGES[page].kinds, all_entries()
    for key in _of_kind(st.session_state.get(_SEEN, []), page):
        named = _of_kind(url.get_all(PROFILE), page)
        if known[key].kind.kind != (known[named[0]].kind.kind if named else kinds[0]):
            return key
    return None


def _of_kind(keys: list[str], page: str) -> list[str]:
    """The last that the page takes, if any."""
    if not keys or not PAGES[page].kinds:
        return []
    known = all_entries()
    return [key for key in keys if key in known and known[key].kind.kind in PAGES[page].kinds][-1:]
