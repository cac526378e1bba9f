"""The What if page: the prediction first, then what stands behind it."""

import streamlit as st

from engine.errors import InputError
from engine.profile.profile import Profile
from engine.profile.trace_profile import TraceProfile
from engine.strategies.named import AUTO
from engine.strategies.strategy import Strategy
from workbench.store.library import Entry
from workbench.what_if import evidence, real_run, summary
from workbench.what_if.checks import Outcome, add_real_run
from workbench.what_if.choices import Choice
from workbench.what_if.controls import check_fields, controls
from workbench.what_if.editor import editor
from workbench.what_if.question import Question, answer
from workbench.what_if.trace_page import trace_page
from workbench.widgets import place, url
from workbench.widgets.job_status import cannot_run
from workbench.widgets.markup import escape

_TABS = ("Timelines", "Depth and workers", "Strategy")


def what_if_page() -> None:
    entry = place.open_page("what_if")
    if entry is None:
        st.info("There is no result to predict from yet. Press Run on the Compare page to measure one.")
        return
    if entry.kind is TraceProfile:
        trace_page(entry)
        return
    profile = entry.load()
    if not profile.runs:
        raise InputError("This result has no runs to predict from. Pick another at the top of the page.")
    with st.sidebar:
        panel = st.container(key="run-panel", gap="xsmall")
        question, choice = controls(entry, profile)
    head = st.container(key="what-if-head", gap="xsmall")
    # Not `layout.tabs`, a fragment, since an edit in a tab changes the whole page.
    timelines, sweeps, strategy = st.tabs(_TABS, **url.one_of("tab", _TABS, _TABS[0]))
    try:
        asked = _predict(entry, question, choice)
    except InputError as error:
        head.error(f"**No prediction.** {escape(str(error))}")
        with panel:
            cannot_run("There is no prediction to check.", real_run.LABEL)
        asked = None
    if strategy.open:
        with strategy:
            _strategy(choice, _fit(profile, question, choice), asked, profile.runs[question.run].config.model)
    if asked is None:
        return
    shown = add_real_run(asked)
    with panel:
        can_run = real_run.run_panel(asked, shown.real is not None)
    with head:
        summary.headline(shown, can_run)
        if shown.problem:
            st.warning(f"Your real run cannot be compared with the prediction. {escape(shown.problem)}")
    if timelines.open:
        with timelines:
            evidence.timelines(shown)
    if sweeps.open:
        with sweeps:
            evidence.sweeps(asked, shown)
    summary.method(shown, choice)


def _predict(entry: Entry[Profile], question: Question, choice: Choice) -> Outcome:
    profile = entry.load()
    check_fields(question)
    if isinstance(fitted := _fit(profile, question, choice), InputError):
        beside_text = url.get("tab") == "Strategy"
        advice = f"{fitted} Mend it in the Strategy tab."
        raise InputError("The strategy below cannot run." if beside_text else advice)
    return Outcome(entry, profile, question, answer(profile, question))


def _fit(profile: Profile, question: Question, choice: Choice) -> Strategy | InputError:
    """A number out of range is no fault of the strategy's, which is then fitted without it."""
    config = profile.runs[question.run].config
    try:
        check_fields(question)
    except InputError:
        return choice.fit(config, None, None)
    return choice.fit(config, question.depth, question.workers)


def _strategy(choice: Choice, fitted: Strategy | InputError, asked: Outcome | None, model: str) -> None:
    if choice.given != AUTO.name:
        editor(choice, fitted, model)
    elif asked is not None:
        picked = asked.prediction.definition
        st.caption(f"auto has no stages of its own. Here it picks {escape(picked.name)}.")
        editor(Choice(picked.name, picked.name, picked.name), picked, model)
