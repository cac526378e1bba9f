"""The top of the page: where the profile came from, and its answer."""

import streamlit as st

from engine.analysis.depth import depth_note, families
from engine.analysis.headline import Headline, headlines
from engine.report.figures.style import milliseconds
from engine.trace.profile import Profile
from workbench.library import Entry
from workbench.markup import code, counted, escape

_BADGES = {
    "recorded": ":orange-badge[Recorded elsewhere]",
    "measured": ":green-badge[Measured here]",
    "copied": ":gray-badge[Copied in]",
}
_NAMED_TIES = 3


def provenance(entry: Entry, profile: Profile) -> None:
    machine = profile.machine
    hardware = f"{counted(machine.cores, 'core')} of {machine.cpu}"
    if machine.gpu and any(run.config.device != "cpu" for run in profile.runs):
        hardware = machine.gpu
    facts = [f"on **{escape(hardware)}**, {escape(profile.created[:10])}"]
    for graph in dict.fromkeys(run.graph for run in profile.runs):
        facts.append(f"**{escape(graph.name)}**, {graph.events:,} events")
    sizes = sorted({run.config.batch_size for run in profile.runs})
    facts.append("batch " + " and ".join(f"{size:,}" for size in sizes))
    if entry.origin == "recorded":
        facts.append("press **Run** to measure this machine")
    with st.container(gap="xxsmall", key="provenance"):
        st.markdown(f"{_BADGES[entry.origin]} {' · '.join(facts)}")
        st.markdown(code(profile.command))

    for warning in profile.warnings:
        st.warning(escape(warning))


def headline(profile: Profile) -> None:
    answers = headlines(profile.runs)
    for answer in answers:
        graph = f"On {escape(answer.baseline.graph.name)}: " if len(answers) > 1 else ""
        st.markdown(graph + _sentence(answer))
        _figures(answer)
        if answer.differing:
            names = escape("; ".join(run.label for run in answer.differing))
            st.error(f"These runs did not train the same model as {escape(answer.baseline.label)}: {names}.")
        if answer.noisy:
            st.warning(
                "The repeats disagree, so the intervals are wide. Other programs may have been using the "
                "machine: run again when it is quiet, or with more steps or repeats."
            )
        # Only the fastest run's family: a note for each would bury the answer.
        family = next(family for family in families(profile.runs) if answer.fastest in family.runs)
        if note := depth_note(family, profile.machine.cores):
            st.info(escape(note))


def _sentence(answer: Headline) -> str:
    best, baseline = answer.fastest, escape(answer.baseline.label)
    if not answer.others:
        return f"**{baseline}** is the only run. Choose several strategies to compare them."
    if best is answer.baseline:
        sentence = f"**No run beat the baseline, {baseline}.**"
    else:
        sentence = f"**{escape(best.label)} is fastest, at {best.speedup:.2f}× the speed of {baseline}.**"
    if not (tied := answer.tied):
        return sentence
    names = escape(" or ".join(run.label for run in tied))
    others = names if len(tied) <= _NAMED_TIES else f"{len(tied)} other runs"
    return f"{sentence} It is not clearly faster than {others}: their intervals overlap."


def _figures(answer: Headline) -> None:
    best, baseline = answer.fastest, answer.baseline
    megabytes = best.traffic.bytes_moved / best.steps / 1e6
    share, checked, gap = answer.bytes_share, answer.checked, answer.largest_gap
    figures = [
        (
            "Best speedup",
            f"{best.speedup:.2f}×",
            f"95% interval {best.speedup_low:.2f} to {best.speedup_high:.2f}",
        ),
        ("Step time", milliseconds(best.ms_per_step), f"baseline {milliseconds(baseline.ms_per_step)}"),
        (
            "Data moved a step",
            f"{megabytes:,.2f} MB",
            None if share is None else f"{share:.0%} of the baseline's",
        ),
        (
            "Same model as the baseline",
            f"{len(checked) - len(answer.differing)} of {counted(len(checked), 'run')}"
            if checked
            else "not checked",
            None if gap is None else f"largest loss gap {gap:.1e}" if gap else "identical losses",
        ),
    ]
    for column, (label, value, detail) in zip(st.columns(len(figures)), figures, strict=True):
        column.metric(
            label, value, detail, delta_color="off", delta_arrow="off", border=True, height="stretch"
        )
