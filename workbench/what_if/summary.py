"""The top of the page, which says what is predicted, and the fold that says how."""

import shlex

import streamlit as st

from engine.analysis.workloads import step_facts
from engine.util.options import flags
from engine.util.words import milliseconds, pluralise
from workbench.store.own_strategies import copy_of
from workbench.what_if import wording
from workbench.what_if.checks import Outcome
from workbench.what_if.choices import Choice
from workbench.widgets import layout
from workbench.widgets.markup import code, escape


def headline(shown: Outcome, can_run: bool) -> None:
    start = shown.start
    layout.verdict(wording.verdict(shown))
    facts = [f"**{escape(start.graph.name)}**", *map(escape, step_facts([start]))]
    layout.provenance(shown.entry, shown.profile, start.config.device != "cpu", facts)
    layout.next_step(wording.next_step(shown, can_run))


def method(shown: Outcome, choice: Choice) -> None:
    with st.expander("How it was predicted: figures, assumptions and the command"):
        _figures(shown)
        st.markdown("**Assumed**\n" + "".join(f"\n- {escape(line)}" for line in _assumptions(shown)))
        if shown.check is not None:
            for warning in shown.check.load().warnings:
                st.warning(f"In the real run: {escape(warning)}")
        with st.container(gap="xxsmall", key="commands"):
            st.markdown("**The same prediction from a terminal**")
            st.markdown(code(_command(shown, choice)))


def _figures(shown: Outcome) -> None:
    start, prediction, real = shown.start, shown.prediction, shown.real
    if real is not None:
        error = wording.error_words(prediction, real), f"the real run took {milliseconds(real.ms_per_step)}"
    else:
        error = "Unknown", "no real run can do this" if shown.question.imaginary else "not measured yet"
    layout.metrics(
        [
            ("Step at the start", milliseconds(start.ms_per_step), escape(start.label)),
            ("Predicted step", milliseconds(prediction.ms_per_step), escape(prediction.label)),
            ("Predicted speedup", f"{start.ms_per_step / prediction.ms_per_step:.2f}×", "higher is better"),
            ("Error of the prediction", *error),
        ]
    )


def _assumptions(shown: Outcome) -> list[str]:
    prediction, base = shown.prediction, shown.prediction.based_on
    lines = [f"Apart from your changes, each stage takes as long as in {base.label}, in every batch."]
    if base is not shown.start:
        lines.append(
            f"The stage times of {shown.start.label} are not used, since its stages do other work or its "
            "timeline is incomplete."
        )
    if shown.check is shown.entry:
        lines.append(
            "The result that you opened is another machine's, so this prediction starts from the times that "
            "were measured with your real run."
        )
    if prediction.definition.chunked:
        lines.append(f"A batch's node memory moves in {pluralise(prediction.config.chunks or 1, 'piece')}.")
    return [*lines, *prediction.assumptions]


def _command(shown: Outcome, choice: Choice) -> str:
    """Every file has its whole path, and an own strategy is a copy, which no later edit changes."""
    question = shown.question
    strategy = copy_of(question.strategy) if choice.is_own else question.strategy
    options = {"run": shown.start.label, "strategy": strategy, **question.changes}
    words = ["dgnn", "predict", str(shown.entry.path)]
    words += flags({**options, "speed": dict(question.speed) or None})
    if question.workers is not None:
        words += [*flags({"graph": question.graph[0]}), *question.graph[1:]]
    return shlex.join(words)
