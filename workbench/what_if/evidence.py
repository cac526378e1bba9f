"""What stands behind a prediction: its timeline, its neighbours, its assumptions and its command."""

import dataclasses
import shlex
from typing import Literal

import streamlit as st

from engine.analysis.simulate.changes import MAX_WORKERS
from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import along_depth, along_workers
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures import predictions
from engine.report.view import MAX_SPANS
from engine.util.options import flags
from engine.util.words import milliseconds
from workbench.store.library import Entry
from workbench.what_if.choices import Choice
from workbench.what_if.controls import why_workers_stay
from workbench.what_if.question import Question, answer
from workbench.widgets import url
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import code, escape

_PARTS = {"steps": "A few steps", "start": "Start of the pass", "whole": "Whole pass"}
_FEW_BATCHES, _SHORT_PASS, _LONG_PASS = 4, 8, 128
_DEPTHS = (0, 1, 2, 4, 8)
_WORKERS = tuple(2**power for power in range(MAX_WORKERS.bit_length()))


def timelines(profile: Profile, question: Question, prediction: Prediction) -> None:
    start = profile.runs[question.run]
    measured = start if len(start.spans) else prediction.based_on
    planned = int(measured.spans["batches"].max())
    chart = st.container()
    part = st.segmented_control(
        "Part of the pass",
        list(_PARTS),
        format_func=_PARTS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **url.one_of("part", _PARTS, _first_part(measured.steps, planned)),
    )
    window = predictions.predicted_window(measured, prediction, part)
    with chart:
        if window.shortened:
            st.warning(
                f"The window is cut to {milliseconds(window.width_ms)}, to draw at most {MAX_SPANS:,} spans."
            )
        show_chart(predictions.predicted_timeline_figure(measured, prediction, window), "predicted-timeline")
    overhead = measured.tracing_overhead
    st.caption(
        f"Hatched bars are predicted. Numbers are batches. Drawn: {window.drawn_spans:,} of "
        f"{window.total_spans:,} spans. The measured ones come from a traced pass"
        + ("" if overhead is None else f", whose overhead was {overhead:+z.0%}")
        + "."
        + f" One plan span covers up to {planned} steps, and the step times include it." * (planned > 1)
    )


def _first_part(steps: int, planned: int) -> str:
    """Where one plan covers many batches, a few steps would hide its cost."""
    if planned > _FEW_BATCHES:
        return "whole" if steps <= _LONG_PASS else "start"
    return "whole" if steps <= _SHORT_PASS else "steps"


def sweeps(profile: Profile, question: Question, prediction: Prediction) -> None:
    start, config = profile.runs[question.run], prediction.config
    # `auto` would pick anew at each point, so it is its present pick that is swept.
    fixed = dataclasses.replace(question, strategy=config.strategy, depth=config.depth)
    no_workers = why_workers_stay(start, question.graph)
    left, right = (st.container(), st.container()) if no_workers else st.columns(2, gap="medium")
    with left:
        depths = sorted({*_DEPTHS, config.depth or 0}) if prediction.definition.uses_depth else [0]
        asked = {depth: dataclasses.replace(fixed, depth=depth) for depth in depths}
        _sweep("depth", profile, asked, prediction, along_depth(profile.runs, prediction))
    with right:
        if no_workers:
            st.caption(f"There is no chart against workers. {escape(no_workers)}")
        else:
            counts = sorted({*_WORKERS, config.workers})
            asked = {count: fixed.with_workers(count, start.config.workers) for count in counts}
            _sweep("workers", profile, asked, prediction, along_workers(profile.runs, config, start))
    st.caption(
        "Dashed lines and open points are predicted. Solid ones are this profile's measurements"
        + ", which have none of your changes to speeds or the link" * question.imaginary
        + ". A level line is a strategy with no pipeline. Click a greyed name in the legend to draw it too."
    )


def _sweep(
    along: Literal["depth", "workers"],
    profile: Profile,
    asked: dict[int, Question],
    prediction: Prediction,
    measured: list[Run],
) -> None:
    swept, left_out = {}, {}
    with st.spinner("Simulating"):
        for place, question in asked.items():
            try:
                swept[place] = answer(profile, question)
            except InputError as error:
                left_out[place] = str(error)
    show_chart(predictions.sweep_figure(along, swept, prediction, measured), f"step-against-{along}")
    if left_out:
        places, reason = ", ".join(map(str, left_out)), next(iter(left_out.values()))
        st.caption(f"Not predicted at {along} {places}. {escape(reason)}")
    if any(run.config.threads != prediction.config.threads for run in measured):
        st.caption("Some measured runs gave a worker other threads than the predicted ones have.")


def assumptions(profile: Profile, question: Question, prediction: Prediction) -> None:
    base, start = prediction.based_on, profile.runs[question.run]
    lines = [
        f"Apart from your changes, each stage costs what it did in {base.label}, and the same in every batch."
    ]
    if base is not start:
        lines.append(
            f"The times of {start.label} would not do: it has other work in its stages, or no whole trace."
        )
    if prediction.definition.chunked:
        lines.append(f"Rows move in chunks, {prediction.config.chunks or 1} a batch.")
    st.markdown(
        "**Assumed**\n" + "".join(f"\n- {escape(line)}" for line in [*lines, *prediction.assumptions])
    )


def command(entry: Entry[Profile], profile: Profile, question: Question, choice: Choice) -> None:
    strategy, unsaved = choice.given, choice.is_own and choice.saved is None
    if choice.saved is not None:
        strategy = str(choice.saved.path)
    elif unsaved and choice.parsed:
        strategy = f"{choice.parsed.name}.toml"
    options = {"run": profile.runs[question.run].label, "strategy": strategy, **question.changes}
    words = ["dgnn", "predict", str(entry.path), *flags({**options, "speed": dict(question.speed) or None})]
    if question.workers is not None:
        words += [*flags({"graph": question.graph[0]}), *question.graph[1:]]
    with st.container(gap="xxsmall", key="provenance"):
        st.markdown("**The same from a terminal**" + ", once you have downloaded the strategy" * unsaved)
        st.markdown(code(shlex.join(words)))
