"""Puts the reader's questions to the user, above a file's first rows."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from engine.errors import InputError
from engine.graphs.options import NO_TIME, ReadOptions
from engine.graphs.preview import Preview, preview
from engine.graphs.questions import AmbiguityError
from workbench.graph_picker.chosen import bind, choose, showing
from workbench.graph_picker.on_disk import OnDisk, on_disk
from workbench.graph_picker.reading import help_of, values_of
from workbench.graph_picker.wording import CHOICES, LABELS, ROLES, answer_words
from workbench.store.readings import Reading, load_reading
from workbench.widgets.markup import escape

_ANSWERS = ("member", *CHOICES, "snapshot_order", "columns", "features", "label", "positive")
_NONE = NO_TIME[1]
# An option of its own, since a box that may be empty is emptied by Escape, which also closes the dialog.
_UNANSWERED = ""
# It would cover the selectors, and its download would hand the file's formulas to a spreadsheet.
_NO_TOOLBAR = '<style>.st-key-first-rows [data-testid="stElementToolbar"] { display: none; }</style>'


def first_rows(file: Path, reading: Reading) -> Preview | None:
    """None for what is not a table. Columns that do not fit are dropped, so that they can be chosen anew."""
    if "signals" in reading:  # its graph may be a matrix, whose columns have no roles
        return None
    for options in (_ANSWERS, ("member",)):
        with suppress(InputError):
            given = {option: value for option, value in reading.items() if option in options}
            found = _preview(str(file), given, on_disk(file, given))
            return found if found.columns else None
    return None


def ask(graph: str, file: Path, refusal: InputError | None, with_features: bool = True) -> None:
    """A selector for each column's role, and for whatever else is in doubt or has been answered."""
    found = first_rows(file, load_reading(graph))
    # The reader lists an option's values only while it asks, so the session keeps them.
    offered = st.session_state.setdefault("offered-for", {}).setdefault(file, {})
    doubts = set(load_reading(graph))
    if isinstance(refusal, AmbiguityError):
        offered[refusal.option] = refusal.choices or offered.get(refusal.option, ())
        doubts.add(refusal.option)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if "member" in doubts:
            _member_selector(graph, _values(graph, "member", offered.get("member", ())))
        for option in (option for option in CHOICES if option in doubts):
            st.segmented_control(
                LABELS[option],
                _values(graph, option, offered.get(option) or values_of(option)),
                format_func=partial(answer_words, option),
                help=help_of(option),
                **bind(graph, option, name=f"asked-{option}"),
            )
        if "positive" in doubts:
            classes = _values(graph, "positive", map(str, offered.get("positive", ())))
            st.pills(
                LABELS["positive"],
                classes,
                format_func=escape,
                **bind(graph, "positive", name="asked-positive"),
            )
        if "snapshot_order" in doubts:
            _order_selector(graph, offered.get("snapshot_order", ()))
        if not found:
            _reset_button(graph)
    if not found:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        uses = _column_selectors(graph, found, offered.get("columns", ()), with_features)
        _reset_button(graph)
    headings = [_title(found, name) + (f" → {uses[name]}" if name in uses else "") for name in found.columns]
    with st.container(key="first-rows"):
        st.html(_NO_TOOLBAR)
        st.dataframe(pd.DataFrame(found.rows, columns=headings), hide_index=True, row_height=26)


def _values(graph: str, option: str, offered: Iterable[Any]) -> list[Any]:
    """With the present answer, which may have been typed among the other options."""
    return [
        value for value in dict.fromkeys([*offered, load_reading(graph).get(option)]) if value is not None
    ]


def _member_selector(graph: str, members: list[str]) -> None:
    def change(member: str) -> None:
        _reset(graph)  # what was chosen for one file would misread another
        choose(graph, "member", member)

    member = load_reading(graph).get("member", _UNANSWERED)
    st.selectbox(
        LABELS["member"],
        members if member else [_UNANSWERED, *members],
        format_func=lambda name: name or "Choose a file",
        width=360,
        **showing("asked-member", member, change),
    )


def _order_selector(graph: str, labels: Iterable[str]) -> None:
    given = _parse_option(graph, "snapshot_order").chosen_order()
    st.multiselect(
        LABELS["snapshot_order"],
        list(dict.fromkeys([*labels, *given])),
        placeholder="Choose each label, from the earliest",
        **showing("asked-order", list(given), lambda order: choose(graph, "snapshot_order", ",".join(order))),
    )


def _reset_button(graph: str) -> None:
    unanswered = load_reading(graph).keys().isdisjoint(_ANSWERS)
    st.button("Reset", key="reset", disabled=unanswered, on_click=_reset, args=(graph,))


def _column_selectors(
    graph: str, found: Preview, joined: Iterable[str], with_features: bool
) -> dict[str, str]:
    """Returns what each column is used as. `joined` are times that the reader can make of several."""
    # The reader may name no role until all are known, and those chosen so far must still show.
    given = _parse_option(graph, "columns").chosen_columns()
    labels = {name: _label(found, name) for name in found.columns}
    times = {name: name for name in (*joined, *found.roles.values())} | {_NONE: "None: a static graph"}
    roles = found.roles | {role: str(name) for role, name in given.items() if name in labels | times}
    features = [
        str(name) for name in _parse_option(graph, "features").chosen_features() if name in found.columns
    ]
    # Until there is a time or a snapshot, the table could hold any kind of graph.
    of_events, of_snapshots = roles.get("time", _NONE) != _NONE, "snapshot" in roles
    for role in ["src", "dst", *["time"] * (not of_snapshots), *["snapshot", "weight"] * (not of_events)]:
        shown = labels | {
            name: words
            for name, words in times.items()
            if name not in labels and (role == "time" or (role == "snapshot" and name != _NONE))
        }
        if role not in roles:
            shown = {_UNANSWERED: "Choose a column"} | shown
        elif role in ("snapshot", "weight"):
            shown[_UNANSWERED] = "None"
        st.selectbox(
            ROLES[role],
            list(shown),
            format_func=shown.__getitem__,
            **showing(
                f"role-{role}", roles.get(role, _UNANSWERED), partial(_choose_role, graph, roles, role)
            ),
        )
    if with_features and of_events:
        st.multiselect(
            LABELS["features"],
            [name for name in found.columns if name in features or name not in roles.values()],
            format_func=labels.__getitem__,
            placeholder="Choose columns",
            help="Columns of numbers to use as edge features. They are standardised on the training split.",
            **showing("feature-columns", features, lambda names: choose(graph, "features", ",".join(names))),
        )
        _label_selector(graph, {name: labels[name] for name in labels if name not in roles.values()})
    uses = dict.fromkeys(features, "feature") | {load_reading(graph).get("label", ""): "label"}
    uses = uses if with_features else {}
    return uses | {
        part: ROLES[role].lower() for role, name in roles.items() for part in (name, *name.split("+"))
    }


def _label_selector(graph: str, columns: dict[str, str]) -> None:
    label = load_reading(graph).get("label", _UNANSWERED)
    shown = {label: label} | {_UNANSWERED: "None: predict links"} | columns
    st.selectbox(
        LABELS["label"],
        list(shown),
        format_func=shown.__getitem__,
        help=help_of("label"),
        **showing("label-column", label, partial(_choose_label, graph)),
    )


def _choose_label(graph: str, column: str) -> None:
    choose(graph, "positive", None)  # it was a class of another column
    choose(graph, "label", column)


def _parse_option(graph: str, option: str) -> ReadOptions:
    """One option alone; or none, if it is malformed, which the page says elsewhere."""
    with suppress(InputError):
        return ReadOptions.of({option: load_reading(graph).get(option)})
    return ReadOptions()


def _choose_role(graph: str, before: dict[str, str], role: str, column: str) -> None:
    """Fixes all that the selectors show, so that one choice changes no other, but by a swap."""
    roles = {other: before.get(role) if held == column else held for other, held in before.items()}
    roles[role] = column
    for excluded in {"snapshot": ["time"], "time": ["snapshot", *["weight"] * (column != _NONE)]}.get(
        role, ()
    ):
        roles.pop(excluded, None)
    choose(graph, "columns", ",".join(f"{name}={roles[name]}" for name in ROLES if roles.get(name)))


def _reset(graph: str) -> None:
    for option in _ANSWERS:
        choose(graph, option, None)


def _title(found: Preview, name: str) -> str:
    position = found.columns.index(name)
    return f"column {position}" if name in (str(position), f"#{position}") else name


def _label(found: Preview, name: str) -> str:
    """A column without a name is told by its first value."""
    title = _title(found, name)
    if title == name or not found.rows:
        return title
    return f"{title}: {found.rows[0][found.columns.index(name)][:20]}, …"


@st.cache_data(max_entries=128, show_spinner=False)
def _preview(path: str, options: dict[str, Any], found: OnDisk) -> Preview:
    return preview(path, **options)
