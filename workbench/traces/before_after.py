"""Two traces side by side, with what was predicted beside what happened."""

from collections.abc import Mapping

import streamlit as st

from engine.analysis.trace.difference import TraceDifference, check_prediction, subtract_traces
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile
from engine.report.cause_window import cut_causes
from engine.report.figures.trace_causes import cause_timeline, choose_colours, trace_path_figure
from engine.report.figures.trace_times import change_figure
from engine.report.trace_words import describe_error, describe_pace, name_unit
from engine.util.words import milliseconds
from workbench.store.explanations import Explained, Predicted, explain
from workbench.store.library import Entry, entries
from workbench.traces.tables import show_table
from workbench.widgets import url
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape, escape_with_code

AFTER = "after"

_NONE = "none"
_BEFORE, _PREDICTED, _AFTER = "Before", "Predicted", "After"


def has_after(entry: Entry[TraceProfile]) -> bool:
    """Whether the user has picked one, which the example is not."""
    return url.get(AFTER) in entries(TraceProfile).keys() - {entry.key}


def before_and_after(entry: Entry[TraceProfile], had_after: bool) -> None:
    if has_after(entry) != had_after:
        st.rerun()  # a pick redraws only this tab, but the page's next step depends on it
    left, right = st.columns(2, gap="medium")
    with left:
        other = pick_after(entry, offer_example=True)
    if other is None:
        st.markdown(
            "Change the program, record it again, and add that trace in the sidebar. Then come back to this "
            "one, and pick the new one here, to see what the change did."
        )
        return
    before, after = explain(entry), explain(other)
    try:
        difference = subtract_traces(before.found, after.found)
    except InputError as error:
        st.error(escape_with_code(str(error)))
        return
    with right:
        predicted = pick_prediction(before)
    st.markdown(f"**{escape(difference.summary)}** {judge_prediction(predicted, after)}")
    show_difference(before, after, difference, predicted)


def pick_after(entry: Entry[TraceProfile], offer_example: bool) -> Entry[TraceProfile] | None:
    """The first recording that ships is followed by one of its program with the best advice taken."""
    known = entries(TraceProfile)
    shipped = [key for key, each in known.items() if each.origin == "recorded"]
    default = shipped[1] if offer_example and shipped[1:] and entry.key == shipped[0] else _NONE
    titles = {_NONE: "None"} | {key: each.title for key, each in known.items() if key != entry.key}
    key = st.selectbox(
        "Trace after the change",
        list(titles),
        format_func=titles.__getitem__,
        help="A trace of the same program once you have changed it. Add it on the Traces page.",
        **url.one_of(AFTER, titles, default),
    )
    return None if key == _NONE else known[key]


def pick_prediction(before: Explained) -> Predicted | None:
    if not before.found.advice:
        return None
    titles: Mapping[str, str] = {each.change: each.title for each in before.found.advice}
    titles = {**titles, _NONE: "None of the advice"}
    held = url.one_of("made", titles, next(iter(titles)))
    change = st.selectbox("The change that you made", list(titles), format_func=titles.__getitem__, **held)
    return None if change == _NONE else before.predict([change])


def judge_prediction(predicted: Predicted | None, after: Explained) -> str:
    if predicted is None:
        return ""
    _, error = check_prediction(predicted.prediction, after.found)
    return f"The prediction, {milliseconds(predicted.prediction.ms)}, was {describe_error(error)}."


def show_difference(
    before: Explained, after: Explained, difference: TraceDifference, predicted: Predicted | None
) -> None:
    show_outcomes(before, predicted, after)
    unit = name_unit(before.found)
    tables = {"On the critical path, by cause": difference.causes, "By operator": difference.operators}
    tables = {title: rows for title, rows in tables.items() if len(rows)}
    for place, (title, rows) in zip(st.columns(len(tables), gap="medium"), tables.items(), strict=True):
        with place:
            st.markdown(f"**{title}**, the largest change first")
            show_chart(change_figure(rows, f"Time ({unit})"), f"change-by-{rows.columns[0]}")
            show_table(rows)


def show_outcomes(before: Explained, predicted: Predicted | None, after: Explained | None) -> None:
    """Their critical paths, and their timelines on one axis. All are replays, so that they compare fairly."""
    given = {_BEFORE: before.predict(), _PREDICTED: predicted, _AFTER: after and after.predict()}
    outcomes = {title: each for title, each in given.items() if each}
    colours = choose_colours(*(each.found for each in (before, after) if each))
    paths = {title: each.critical_path for title, each in outcomes.items()}
    show_chart(trace_path_figure(paths, colours, bool(before.found.steps), [_PREDICTED]), "paths")
    layouts = {title: each.layout for title, each in outcomes.items()}
    facts = list(map(describe_pace, layouts.values()))
    figure = cause_timeline(cut_causes(layouts), list(layouts.values()), facts, colours, [_PREDICTED])
    show_chart(figure, "outcomes")
    st.caption(
        "The bars at the top are **critical paths**: the chains of work that set a step's length. The "
        "**host** is the CPU, running your Python. Hover over idle time for its cause."
        + " A dashed frame marks what is predicted."
        * (predicted is not None)
    )
