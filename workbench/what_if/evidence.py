"""The pictures of a prediction: its timeline beside real ones, and its neighbours in depth and workers."""

import dataclasses
from typing import Literal

import streamlit as st

from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import along_depth, along_workers
from engine.analysis.simulate.scaling import WORKER_COUNTS, judge_scaling
from engine.config import MAX_DEPTH
from engine.errors import InputError
from engine.profile.run import Run
from engine.report.figures import predictions
from engine.report.view import MAX_SPANS
from engine.util.words import milliseconds
from workbench.what_if.checks import Outcome, real_runs
from workbench.what_if.controls import why_workers_stay
from workbench.what_if.question import Question, answer
from workbench.widgets import terms, url
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

_PARTS = {"steps": "A few steps", "start": "The first steps", "whole": "All steps"}
_DEPTHS = (0, 1, 2, 4, 8)


def timelines(shown: Outcome) -> None:
    start = shown.start if len(shown.start.spans) else shown.prediction.based_on
    runs = predictions.timeline_runs(start, shown.prediction, shown.real)
    chart = st.container()
    part = st.segmented_control(
        "Steps to draw",
        list(_PARTS),
        format_func=_PARTS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **url.one_of("part", _PARTS, "steps"),
    )
    window = predictions.predicted_window(runs, part)
    with chart:
        if window.shortened:
            width = milliseconds(window.width_ms)
            st.caption(f"Only the first {width} are drawn, to keep to {MAX_SPANS:,} bars.")
        show_chart(predictions.predicted_timeline_figure(runs, window), "predicted-timeline")
        terms.explain(terms.model_word(start.config), "Step", "Lane", "Depth")
    st.caption(
        "The dashed frame holds the prediction. The other timelines were recorded in one extra pass, which "
        "may run slower or faster than the average."
    )


def sweeps(asked: Outcome, shown: Outcome) -> None:
    """The user's real runs are filed under what they `asked`, even where another prediction is `shown`."""
    start, config, runs = shown.start, shown.prediction.config, shown.profile.runs
    # `auto` would pick anew at each point, so it is its present pick that is swept.
    fixed = dataclasses.replace(shown.question, strategy=config.strategy, depth=config.depth)
    no_workers = why_workers_stay(start, fixed.graph)
    left, right = (st.container(), st.container()) if no_workers else st.columns(2, gap="medium")
    with left:
        depths = sorted({*_DEPTHS, config.depth or 0}) if shown.prediction.definition.uses_depth else [0]
        swept = _predict_each("depth", shown, {d: dataclasses.replace(fixed, depth=d) for d in depths})
        others = [dataclasses.replace(asked.prediction.config, depth=d) for d in range(MAX_DEPTH + 1)]
        real = real_runs(asked, others, shown.profile.machine)
        _draw_sweep("depth", shown, swept, along_depth(runs, shown.prediction), real)
    if not no_workers:
        with right:
            counts = sorted({*WORKER_COUNTS, config.workers})
            questions = {count: fixed.with_workers(count, start.config.workers) for count in counts}
            swept = _predict_each("workers", shown, questions)
            others = [asked.prediction.config, *(each.config for each in swept.values())]
            real = real_runs(asked, others, shown.profile.machine)
            _draw_sweep("workers", shown, swept, along_workers(runs, config, start), real)
            if len(swept) > 1:
                st.markdown(judge_scaling(swept))
    st.caption(
        "Dashed lines and open points are predicted. Solid ones were measured"
        + ", without your changes to speeds or the link" * fixed.imaginary
        + ". A level line is a strategy that prepares nothing ahead, and so has no depth. Click a greyed "
        "name in the legend to draw it too."
    )
    if no_workers:
        st.caption(f"There is no chart for workers. {escape(no_workers)}")


def _predict_each(along: str, shown: Outcome, questions: dict[int, Question]) -> dict[int, Prediction]:
    swept, left_out = {}, {}
    with st.spinner("Simulating"):
        for place, question in questions.items():
            try:
                swept[place] = answer(shown.profile, question)
            except InputError as error:
                left_out[place] = str(error)
    if left_out:
        places, reason = ", ".join(map(str, left_out)), next(iter(left_out.values()))
        st.caption(f"Not predicted at {along} {places}. {escape(reason)}")
    return swept


def _draw_sweep(
    along: Literal["depth", "workers"],
    shown: Outcome,
    swept: dict[int, Prediction],
    measured: list[Run],
    real: list[Run],
) -> None:
    measured = [run for run in measured if run not in real]
    figure = predictions.sweep_figure(along, swept, shown.prediction, measured, real)
    show_chart(figure, f"step-against-{along}")
    if any(run.config.threads != shown.prediction.config.threads for run in (*measured, *real)):
        st.caption("In some measured runs, a worker had more or fewer CPU threads than the predicted ones.")
