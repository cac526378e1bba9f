"""The top of the page: the prediction in words, and its error where there is a measurement."""

import dataclasses

import streamlit as st

from engine.analysis.machines import hardware
from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import measured_as, relative_error
from engine.analysis.workloads import listed, step_facts
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.strategies.named import AUTO
from engine.util.words import milliseconds
from workbench.store.library import Entry
from workbench.what_if.question import Question, answer
from workbench.what_if.real_run import is_this_machine, latest_check
from workbench.widgets import layout
from workbench.widgets.markup import escape

PREDICTED = ":violet-badge[Predicted]"
_MEASURED = ":green-badge[Measured]"
_ALIKE = 0.02


def source(entry: Entry[Profile], profile: Profile, run: Run) -> None:
    where = hardware(profile.machine, run.config.device != "cpu")
    facts = [f"on **{escape(where)}**, {escape(profile.created[:10])}", f"**{escape(run.graph.name)}**"]
    st.markdown(f"{layout.badges(entry)} {' · '.join([*facts, *map(escape, step_facts([run]))])}")
    for warning in profile.warnings:
        st.warning(escape(warning))


def headline(entry: Entry[Profile], profile: Profile, question: Question, prediction: Prediction) -> None:
    start = profile.runs[question.run]
    ratio = start.ms_per_step / prediction.ms_per_step
    words, checked = _find_check(entry, profile, question, prediction)
    st.markdown(f"{PREDICTED} {_sentence(question, prediction, start, ratio)}" + f"  \n{words}" * bool(words))
    layout.metrics(
        [
            ("Measured start", milliseconds(start.ms_per_step), escape(start.label)),
            ("Predicted step", milliseconds(prediction.ms_per_step), escape(prediction.label)),
            ("Predicted speedup", f"{ratio:.2f}×", "over the measured start"),
            ("Error of the prediction", *checked),
        ]
    )


def _sentence(question: Question, prediction: Prediction, start: Run, ratio: float) -> str:
    changes = [f"{stage} {factor:g}× as fast" for stage, factor in question.speed]
    changes += [f"a link of {question.bandwidth:g} GB/s"] if question.bandwidth is not None else []
    changes += [f"{question.latency:g} µs of latency"] if question.latency is not None else []
    subject = f"**{escape(prediction.label)}**"
    subject = f"auto would pick {subject}, which" if question.strategy == AUTO.name else subject
    against = f"**{ratio:.2f}× as fast** as" if ratio > 1 else f"**{1 / ratio:.2f}× as long** as"
    against = "**about the same** as" if abs(ratio - 1) < _ALIKE else against
    return (
        f"{subject}{f', with {listed(changes)},' * bool(changes)} would take "
        f"**{milliseconds(prediction.ms_per_step)}** a step: {against} {escape(start.label)}."
        + " It is inexact, and its cost in accuracy is not predicted."
        * (not prediction.exact)
    )


def _find_check(
    entry: Entry[Profile], profile: Profile, question: Question, prediction: Prediction
) -> tuple[str, tuple[str, str]]:
    """A sentence about the real thing, and the error's value and detail."""
    if question.imaginary:
        return "", ("Unknown", "no real run can do this")
    if check := latest_check(entry, prediction):
        try:
            return _read_check(check, profile, question, prediction)
        except InputError as error:
            st.warning(f"The real run cannot be compared with the prediction. {escape(str(error))}")
    held = measured_as(profile.runs, prediction)
    if held is None:
        return "", ("Unknown", "not measured yet")
    if held is prediction.based_on:
        return "That is the run which gave the stages' times, so change something.", (
            "No test",
            "the same run",
        )
    return f"{_MEASURED} This profile holds that run. {_against(prediction, held)}", _figure(prediction, held)


def _read_check(
    check: Entry[Profile], profile: Profile, question: Question, prediction: Prediction
) -> tuple[str, tuple[str, str]]:
    """A machine's speed drifts, so the job's own base run also gives a prediction."""
    made, config = check.load(), prediction.config
    anew = dataclasses.replace(question, run=0, strategy=config.strategy, depth=config.depth)
    again = answer(made, anew)
    real = measured_as(made.runs, again)
    if real is None:
        raise InputError("Its profile lacks the predicted run. Run it again.")
    if real.graph.fingerprint != prediction.based_on.graph.fingerprint:
        raise InputError(f"The graph {real.graph.name} is no longer the one that the profile measured.")
    base = again.based_on
    from_base = (
        f"{escape(base.label)} took {milliseconds(base.ms_per_step)} in that job, against "
        f"{milliseconds(prediction.based_on.ms_per_step)} in the profile, and from that the prediction is "
        f"{milliseconds(again.ms_per_step)}, {_error_words(again, real)}."
    )
    for warning in made.warnings:
        st.warning(f"In the real run: {escape(warning)}")
    if is_this_machine(profile.machine, config.device != "cpu"):
        words = f"{_MEASURED} You ran it. {_against(prediction, real)} {from_base}"
        return words, _figure(prediction, real)
    words = (
        f"{_MEASURED} You ran it, and it took **{milliseconds(real.ms_per_step)}** here. The profile is "
        f"another machine's, so the time above cannot be held against that. But {from_base}"
    )
    return words, _figure(again, real)


def _against(prediction: Prediction, real: Run) -> str:
    took = milliseconds(real.ms_per_step)
    return f"It took **{took}**, so the prediction is {_error_words(prediction, real)}."


def _error_words(prediction: Prediction, real: Run) -> str:
    error = relative_error(prediction, real)
    return f"**{abs(error):.1%} too {'long' if error > 0 else 'short'}**"


def _figure(prediction: Prediction, real: Run) -> tuple[str, str]:
    detail = f"{milliseconds(prediction.ms_per_step)} for a real {milliseconds(real.ms_per_step)}"
    return f"{relative_error(prediction, real):+z.1%}", detail
