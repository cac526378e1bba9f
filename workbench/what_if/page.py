"""The What if page: the prediction first, then what stands behind it."""

import streamlit as st

from engine.analysis.simulate.predict import Prediction
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.strategies.named import AUTO
from engine.strategies.strategy import Strategy
from workbench.what_if import evidence, real_run
from workbench.what_if.choices import Choice
from workbench.what_if.controls import controls
from workbench.what_if.editor import editor
from workbench.what_if.question import Question, answer
from workbench.what_if.summary import headline, source
from workbench.widgets import place, url
from workbench.widgets.job_status import cannot_run
from workbench.widgets.markup import escape

_TABS = ("Timelines", "Depth and workers", "Strategy")


def what_if_page() -> None:
    entry = place.open_result(Profile)
    if entry is None:
        st.info("There is no result to predict from yet. Measure one on the Compare page.")
        return
    profile = entry.load()
    if not profile.runs:
        raise InputError("This profile has no runs to predict from. Pick another.")
    with st.sidebar:
        top = st.container(key="run-panel", gap="xsmall")
        question, choice = controls(entry, profile)
    source(entry, profile, profile.runs[question.run])
    fitted = choice.fit(profile.runs[question.run].config, question.depth, question.workers)
    with st.container():  # of its own, so that the editor below keeps its place whatever this holds
        prediction = _prediction(profile, question, fitted)
        if prediction is not None:
            headline(entry, profile, question, prediction)
    with top:
        if prediction is None:
            cannot_run("There is no prediction to check.", real_run.LABEL)
        else:
            real_run.run_panel(entry, profile, question, prediction)
    # Not `layout.tabs`, a fragment, since an edit in a tab changes the whole page.
    timelines, sweeps, strategy = st.tabs(_TABS, **url.one_of("tab", _TABS, _TABS[0]))
    if strategy.open:
        with strategy:
            _strategy(choice, fitted, prediction)
    if prediction is not None:
        for tab, draw in ((timelines, evidence.timelines), (sweeps, evidence.sweeps)):
            if tab.open:
                with tab:
                    draw(profile, question, prediction)
        evidence.assumptions(profile, question, prediction)
        evidence.command(entry, profile, question, choice)


def _prediction(profile: Profile, question: Question, fitted: Strategy | InputError) -> Prediction | None:
    if isinstance(fitted, InputError):
        beside_text = url.get("tab") == "Strategy"
        cause = "Mend the strategy below." if beside_text else f"{fitted} Mend it in the Strategy tab."
        st.warning(f"**No prediction.** {escape(cause)}")
        return None
    try:
        return answer(profile, question)
    except InputError as error:
        st.error(f"**No prediction.** {escape(str(error))}")
        return None


def _strategy(choice: Choice, fitted: Strategy | InputError, prediction: Prediction | None) -> None:
    if choice.given != AUTO.name:
        editor(choice, fitted)
    elif prediction is not None:
        st.caption(f"auto has no stages of its own. Here it picks {escape(prediction.label)}.")
        name = prediction.definition.name
        editor(Choice(name, name, name), prediction.definition)
