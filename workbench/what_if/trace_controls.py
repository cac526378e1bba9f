"""The sidebar for a trace: the changes to imagine in its program. It opens on the best advice."""

from typing import Any

import streamlit as st

from engine.analysis.trace.changes import (
    CUDA_GRAPH,
    LARGEST_FACTOR,
    NO_SYNC,
    OVERLAP_COPIES,
    SCALE,
    parse_changes,
    parse_scale,
)
from engine.analysis.trace.explain import TraceExplanation
from engine.analysis.trace.ranges import PROFILER_STEP
from engine.errors import InputError
from engine.profile.trace_profile import STEP_MARK
from workbench.store.explanations import Explained
from workbench.widgets import url
from workbench.widgets.markup import escape

FIXES = {
    NO_SYNC: "Never wait for a value from the GPU, as `loss.item()` does.",
    OVERLAP_COPIES: "Pin each batch, and send it during the step before.",
    CUDA_GRAPH: "Launch a whole step at once, without Python.",
}

_SCALED, _USUAL_FACTOR, _MOST_NAMES = "scaled", 0.5, 500


def choose_changes(shown: Explained) -> list[str]:
    """As `--change` takes them. A factor out of range raises an `InputError`, once all is drawn."""
    fixes, factors = _split(suggest_change(shown.found))
    chosen: list[str] = []
    if shown.found.gpus:
        for fix, words in FIXES.items():
            chosen += [fix] * _offer(fix, words, _why_not(fix, chosen, shown), fix in fixes)
    names = st.multiselect(
        "Faster parts",
        offered := _list_names(shown),
        placeholder="None",
        select_all=False,
        help="Imagine that you had sped up a range, an operator or a kernel, to see what that would gain.",
        **url.several_of(_SCALED, offered, list(factors)),
    )
    given = {name: _ask_factor(name, factors.get(name, _USUAL_FACTOR)) for name in names}
    if not shown.found.gpus:
        for fix, words in FIXES.items():
            st.checkbox(fix, disabled=True, help=words, key=f"{fix}-disabled")
        st.caption("These three need a GPU, and this trace has no work on one.")
    for name, factor in given.items():
        if not 0 <= factor <= LARGEST_FACTOR:
            raise InputError(f"“{name}: times as long” must be from 0 to {LARGEST_FACTOR:,}, not {factor:g}.")
    return [*(f"{SCALE}{name}={factor:g}" for name, factor in given.items() if factor != 1), *chosen]


def suggest_change(found: TraceExplanation) -> str:
    """The best advice, or failing any, to halve the largest cause."""
    return (
        found.advice[0].change
        if found.advice
        else f"{SCALE}{next(iter(found.critical_path))}={_USUAL_FACTOR}"
    )


def as_params(change: str, found: TraceExplanation) -> dict[str, Any]:
    """What a link sets, for the page to open on that change alone."""
    fixes, factors = _split(change)
    flags = {fix: fix in fixes for fix in FIXES if found.gpus}
    return {**flags, _SCALED: list(factors) or "", **{SCALE + name: each for name, each in factors.items()}}


def _split(change: str) -> tuple[list[str], dict[str, float]]:
    changes = parse_changes(change)
    return [each for each in changes if each in FIXES], dict(
        parse_scale(each) for each in changes if each not in FIXES
    )


def _ask_factor(name: str, default: float) -> float:
    held = url.number(SCALE + name, float, default)
    held["step"] = 0.1
    label = f"{escape(name)}: times as long"
    return st.number_input(label, format="%g", help="0.5 halves its time, and 0 removes it.", **held)


def _why_not(fix: str, chosen: list[str], shown: Explained) -> str | None:
    reason = shown.found.obstacles.get(fix)
    if fix == CUDA_GRAPH and chosen:  # which may have cleared its way
        try:
            shown.predict([*chosen, fix])
        except InputError as error:
            return str(error)
        return None
    return reason


def _offer(fix: str, words: str, reason: str | None, default: bool) -> bool:
    with st.container(gap="xxsmall"):
        if reason is not None:
            st.checkbox(fix, disabled=True, help=words, key=f"{fix}-disabled")
            st.caption(escape("C" + reason.removeprefix(f"{fix} c")))
            return False
        chosen = st.checkbox(fix, **url.flag(fix, default))
        st.caption(words)
        return chosen


def _list_names(shown: Explained) -> list[str]:
    """Those on the critical path come first."""
    found, ranges = shown.found, shown.found.summary.ranges
    kinds = (
        [name for name in found.critical_path if name in shown.replayer.timeline.causes],
        ranges["range"][(ranges["calls"] > 0) & ~ranges["range"].str.startswith((PROFILER_STEP, STEP_MARK))],
        found.operators["operator"],
        found.kernels["kernel"],
    )
    return list(dict.fromkeys(name for names in kinds for name in list(names)[:_MOST_NAMES] if name.strip()))
