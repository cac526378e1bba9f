"""The top of the page: where the profile came from, and its answer."""

import streamlit as st

from engine.analysis.compare.accuracy import cost_words, speedup_words, with_cost
from engine.analysis.compare.depth import depth_note, families
from engine.analysis.compare.headline import TIMED_ONCE, Headline, headlines, verdict
from engine.analysis.compare.speedups import interval_words
from engine.analysis.workloads import baseline_names, graph_sizes, step_facts
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.util.words import byte_size, milliseconds, pluralise
from workbench.compare.advice import app_verdict
from workbench.store.library import Entry
from workbench.widgets import layout
from workbench.widgets.markup import escape

_NAMED_TIES = 2


def provenance(entry: Entry, profile: Profile) -> None:
    facts = [f"**{escape(name)}**, {size}" for name, size in graph_sizes(profile.runs).items()]
    facts += map(escape, step_facts(profile.runs))
    layout.provenance(entry, profile, any(run.config.device != "cpu" for run in profile.runs), facts)


def headline(profile: Profile) -> None:
    answer = _pick_headline(headlines(profile.runs))
    # Only the fastest run's family is explained: a note for each would bury the answer.
    family = next(family for family in families(profile.runs) if answer.fastest in family.runs)
    st.markdown(_sentence(answer, family.unpipelined) + _verdict(answer.winner, profile))
    if inexact := _inexact_note(answer):
        st.markdown(f":orange-badge[Not ranked] {inexact}")
    _figures(answer)
    if any(run.snapshots["cached"].any() for run in family.runs):
        st.caption(
            "These are a first epoch's figures, since each timed pass starts with an empty cache. "
            "The Redundancy tab shows what later epochs save."
        )
    if answer.differing:
        names = "; ".join(map(_name, answer.differing))
        st.error(f"These runs did not train the same model as {_name(answer.baseline)}: {names}.")
    if answer.noisy:
        st.warning("The repeats disagree, so the intervals are wide. Use a quiet machine, or more repeats.")
    if note := depth_note(family, profile.machine.cores):
        st.info(escape(note), icon="")  # or Streamlit spends 0.3 s on its pattern for a leading emoji


def _pick_headline(answers: list[Headline]) -> Headline:
    if len(answers) == 1:
        return answers[0]
    groups = baseline_names([answer.baseline for answer in answers])
    names = [
        f"{escape(group)}: {speedup_words(answer.winner)}"
        for group, answer in zip(groups, answers, strict=True)
    ]
    position = st.segmented_control(
        "Graph and model",
        range(len(answers)),
        default=0,
        required=True,
        format_func=names.__getitem__,
        label_visibility="collapsed",
    )
    return answers[position or 0]


def _name(run: Run) -> str:
    """A run in a sentence about one graph, with its settings in brackets so that no comma misleads."""
    name, _, settings = run.label.removesuffix(f", {run.graph.name}").partition(", ")
    return escape(f"{name} ({settings})".replace("(inexact) (", "(inexact, ") if settings else name)


def _verdict(run: Run, profile: Profile) -> str:
    """Its gist, in the same paragraph, so that the first chart stays on a laptop's screen."""
    why = app_verdict(run, profile)
    if why.bound is None:
        return ""
    bound = f"**{_name(run)} is bound by {escape(why.bound)}**, {why.share:.0%} of its critical path."
    return " ".join(["", bound, *map(escape, why.advice[:1])])


def _inexact_note(answer: Headline) -> str:
    notes = [
        f"{_name(run)} gives **{run.speedup:.2f}×**, with **{cost_words([run])}**."
        for run in answer.fastest_inexact
    ]
    if not answer.baseline.exact:
        notes.append("The baseline is inexact itself. Put an exact run first to see what that costs.")
    return " ".join(notes)


def _sentence(answer: Headline, unpipelined: Run | None) -> str:
    best, baseline = answer.fastest, _name(answer.baseline)
    if not answer.others and answer.inexact:
        return f"**{baseline}** is the baseline, and every other run is inexact."
    if not answer.others:
        return f"**{baseline}** is the only run. Choose several strategies to compare them."
    if best.timed_once:
        return f"**{TIMED_ONCE}**"
    winner, pipelines = answer.winner, [run for run in answer.others if run.definition.uses_depth]
    exact = "exact " * bool(answer.inexact)
    if pipelines and winner not in pipelines and verdict(winner) == "faster":
        return (
            f"**{_name(winner)} wins, at {winner.speedup:.2f}× the speed of {baseline}.** No {exact}"
            f"pipeline is clearly faster: the best, {_name(pipelines[0])}, gives {pipelines[0].speedup:.2f}×."
        )
    if best is answer.baseline:
        sentence = f"**No {exact}run beat the baseline, {baseline}.**"
    elif not any(verdict(run) == "faster" for run in answer.others):
        return (
            f"**No clear difference from the baseline, {baseline}.** The best {exact}run, {_name(best)}, "
            f"gives {best.speedup_low:.2f} to {best.speedup_high:.2f}×."
        )
    else:
        rank = "the fastest exact run" if answer.inexact else "fastest"
        sentence = f"**{_name(best)} is {rank}, at {best.speedup:.2f}× the speed of {baseline}.**"
    if unpipelined is not None and unpipelined not in (best, answer.baseline):
        sentence += f" With no pipeline, {_name(unpipelined)} gives {unpipelined.speedup:.2f}×."
    if tied := answer.tied:
        others = " or ".join(map(_name, tied)) if len(tied) <= _NAMED_TIES else f"{len(tied)} other runs"
        sentence += f" The fastest is not clearly ahead of {others}."
    return sentence


def _figures(answer: Headline) -> None:
    best, baseline = answer.winner, answer.baseline
    share, checked, gap = answer.bytes_share, answer.checked, answer.largest_gap
    noun = "exact run" if answer.inexact else "run"
    figures = [
        (
            "Speedup",
            f"{best.speedup:.2f}×",
            with_cost(interval_words(*best.interval), best),
        ),
        ("Step time", milliseconds(best.ms_per_step), f"baseline {milliseconds(baseline.ms_per_step)}"),
        (
            "Data moved a step" + ", by all workers" * (best.config.workers > 1),
            byte_size(best.traffic.bytes_moved / best.steps),
            None if share is None else f"{share:.0%} of the baseline's",
        ),
        (
            "Same model as the baseline",
            f"{len(checked) - len(answer.differing)} of {pluralise(len(checked), noun)}"
            if checked
            else "not checked",
            None if gap is None else f"largest loss gap {gap:.1e}" if gap else "identical losses",
        ),
    ]
    layout.metrics(figures)
