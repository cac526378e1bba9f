"""The tabs beside the timelines, each a chart or two and how to read it."""

import pandas as pd
import streamlit as st

from engine.analysis.compare.accuracy import AP_NOTE
from engine.analysis.compare.counters import counter_table, measured_counters, why_no_energy
from engine.analysis.compare.headline import headlines, run_name
from engine.analysis.compare.workers import by_team, with_workers
from engine.analysis.timeline.stage_times import stage_ms
from engine.analysis.workloads import baseline_names, listed, predicted
from engine.profile.profile import Profile
from engine.profile.run import COUNTERS, Run
from engine.report.figures.curves import counter_figure, loss_figure
from engine.report.figures.speedups import depth_figure, speedup_figure, whisker_note
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.sweeps import rounded
from engine.report.run_table import (
    AP_CHANGE,
    COLUMN_NOTES,
    RECORDED_STEP,
    accuracy_table,
    exactness_note,
    exactness_table,
    run_table,
    settings,
)
from workbench.compare.explain import explain_causes
from workbench.compare.tab_parts import fold_method, lead
from workbench.widgets import terms, url
from workbench.widgets.charts import show_chart
from workbench.widgets.layout import machine_caption
from workbench.widgets.markup import escape

_MISSING = "–"
_RUN_FORMATS = {
    "Step (ms)": "%.3f",
    "Speedup": "%.2f×",
    AP_CHANGE: "%+.2f",
    "95% low": "%.2f",
    "95% high": "%.2f",
    RECORDED_STEP: "%.3f",
    "Setup (s)": "%.1f",
}
_COUNTER_NOTES = {
    "gpu_utilisation": "The share of time in which the GPU had work. Higher means that it waited less.",
    "gpu_memory": "The GPU memory that all of these runs held together. Lower is better.",
    "gpu_power": "What the whole GPU drew. A busier one draws more, so neither high nor low is better.",
    "gpu_sm_clock": "The speed of the GPU's cores (SMs). A drop means throttling, which skews timings.",
    "gpu_memory_clock": "The speed of the GPU's memory. It should be the same for every run.",
    "gpu_energy": "The energy that the whole GPU has used so far. Less for each step is better.",
    "host_cpu": "How busy the CPU was: 100% is one core, and 200% is two. Neither high nor low is better.",
    "host_memory": "The main memory that all of these runs held together. Lower is better.",
}


def speedups(profile: Profile) -> None:
    baselines = [profile.runs[position] for position in dict.fromkeys(run.baseline for run in profile.runs)]
    baseline = f"{escape(run_name(baselines[0]))}, the baseline"
    if len(baselines) > 1:
        baseline = "its baseline, the first run on the same graph and model"
    lead(f"Each bar shows how many times as fast a run trains as {baseline}.")
    left, right = st.columns([3, 2], gap="medium")
    by_run = speedup_figure(profile.runs)
    with left:
        show_chart(by_run, "speedups")
        st.caption(" ".join(interval_notes(profile.runs)))
    with right:
        teams = by_team(profile.runs)
        team = next(iter(teams))
        if len(teams) > 1:
            team = st.selectbox("Runs with", list(teams), **url.one_of("team", teams, team))
        if (by_depth := depth_figure(teams[team])) is None:
            st.caption("No run here prepares steps ahead, so there is no chart of how far ahead pays.")
        else:
            show_chart(by_depth, "depth")
            st.caption(f"{terms.definition('Depth')} A flat line means that more depth gains nothing.")
    rates = listed(dict.fromkeys(map(predicted, profile.runs)))
    fold_method(
        [
            f"A speedup compares how many {rates} two runs train on in a second, preparation included.",
            "The runs take turns, so a busy moment on the machine slows them all alike. Nothing else is "
            "recorded while they are timed.",
        ]
    )


def interval_notes(runs: list[Run]) -> list[str]:
    notes = [whisker_note(runs)]
    if not all(run.timed_once for run in runs):
        notes.append(
            "The true speedup very likely lies within its whiskers, so overlapping runs may be equal."
        )
    if not all(run.exact for run in runs):
        notes.append(AP_NOTE)
    return notes


def stages(profile: Profile) -> None:
    lead("Each bar shows how long the stages of one training step take, so shorter is better.")
    show_chart(stage_figure(profile.runs), "stages")
    st.caption(
        "Thick bars run one after another, and thin ones run in the background at the same time. The diamond "
        "marks how long a whole step takes."
    )
    kinds = {False: "For an event model", True: "For a snapshot model"}
    drawn = {
        kind: [stage for run in profile.runs if run.config.on_snapshots == kind for stage in stage_ms(run)]
        for kind in kinds
    }
    for kind, names in drawn.items():
        if names:
            st.caption(f"{kinds[kind]}: " * all(drawn.values()) + explain_causes(names, kind))
    notes = [
        "The stages were recorded in one extra pass, and the diamond comes from the timed repeats. A bar "
        "passes its diamond where stages overlap, or where that pass was slower."
    ]
    if with_workers(profile.runs):
        notes.append("A stage that sends to other workers includes its wait for the slowest of them.")
    fold_method(notes)


def exactness(profile: Profile) -> None:
    answers = headlines(profile.runs)
    for group, answer in zip(baseline_names([each.baseline for each in answers]), answers, strict=True):
        lead(escape(f"For {group}: " * (len(answers) > 1) + answer.sameness))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        for task in dict.fromkeys(run.graph.task for run in profile.runs):
            show_chart(loss_figure(profile.runs, task), f"losses-{task}")
        st.caption(
            "Runs that train the same model lie on one curve. **Loss gap**: the furthest that a run's loss "
            "strays from the baseline's; smaller is better."
        )
    table = exactness_table(profile.runs)
    with right:
        _table(table.assign(**{"Loss gap": table["Loss gap"].map(_gap, na_action="ignore")}))
    notes = [exactness_note()]
    if len(accuracy := accuracy_table(profile.runs)):
        st.markdown(AP_NOTE)
        _numbers(accuracy, AP="%.2f")
        notes.append(
            "An inexact run and its baseline each train from the first event, and are scored on the events "
            "that follow. That is one seed and a short training, so a small change either way may be chance."
        )
    fold_method(notes)


def counters(profile: Profile) -> None:
    names = measured_counters(profile.runs)
    if not names:
        lead("This result has no readings of how hard the hardware worked.")
        return
    lead("These readings show how hard the hardware worked during each run.")
    titles = {name: COUNTERS[name][0] for name in names}
    name = st.pills(
        "Counter",
        names,
        required=True,
        format_func=titles.__getitem__,
        label_visibility="collapsed",
        **url.one_of("counter", names, names[0]),
    )
    show_chart(counter_figure(profile.runs, name or names[0]), "counters")
    st.caption(_COUNTER_NOTES[name or names[0]])
    _table(counter_table(profile.runs).map(rounded, na_action="ignore"))
    notes = ["The table gives means, unless it says peak."]
    if with_workers(profile.runs):
        notes.append("With several workers, only the first one is read.")
    if any(name.startswith("gpu") for name in names):
        notes.append("The GPU reports too slowly to tell stages apart, so it is read in a pass of its own.")
    if "gpu_energy" in names:
        notes += dict.fromkeys(filter(None, map(why_no_energy, profile.runs)))
    if missing := [title for name, (title, _) in COUNTERS.items() if name not in names]:
        notes.append(f"Not measured: {', '.join(missing)}.")
    fold_method(notes)


def runs(profile: Profile) -> None:
    lead("This table has the figures of each run, which is one training with one set of options.")
    _numbers(run_table(profile.runs))
    st.caption("A shorter step and a higher speedup are better. Point at a column's name for its meaning.")
    shared, differing = settings(profile.runs)
    if len(differing.columns):
        st.markdown("These settings differ between the runs:")
        st.dataframe(differing, placeholder=_MISSING, row_height=28, height="content", width="content")
    with st.expander("Shared settings and the machine"):
        st.caption(
            "**Every run:** " + escape(" · ".join(f"{name} {value}" for name, value in shared.items()))
        )
        machine_caption(profile)


def _numbers(table: pd.DataFrame, **own_formats: str) -> None:
    formats = {name: st.column_config.Column(help=COLUMN_NOTES.get(name)) for name in table} | {
        name: st.column_config.NumberColumn(
            format=(_RUN_FORMATS | own_formats).get(name, "%,.0f"), help=COLUMN_NOTES.get(name)
        )
        for name in table.select_dtypes("number")
    }
    st.dataframe(table, column_config=formats, placeholder=_MISSING, row_height=28, height="content")


def _table(table: pd.DataFrame) -> None:
    """Unlike a data frame, a table wraps its text, so that all of it fits. It reads that text as Markdown."""
    cells = table.astype(object).fillna(_MISSING).rename(index=escape).reset_index()
    st.table(cells, border="horizontal", hide_index=True)


def _gap(value: float) -> str:
    return f"{value:.1e}" if value else "0"
