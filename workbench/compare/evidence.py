"""The tabs beside the timelines, each a chart or two and how to read it."""

import pandas as pd
import streamlit as st

from engine.analysis.compare.counters import counter_table, measured_counters, why_no_energy
from engine.analysis.compare.speedups import EXACTNESS
from engine.analysis.compare.workers import by_team, with_workers
from engine.analysis.workloads import listed, predicted
from engine.profile.profile import Profile
from engine.profile.run import COUNTERS, Run
from engine.report.figures.curves import counter_figure, loss_figure
from engine.report.figures.speedups import depth_figure, speedup_figure, whisker_note
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.sweeps import rounded
from engine.report.run_table import AP_CHANGE, accuracy_table, exactness_table, run_table, settings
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
    "Tracing overhead (%)": "%+.0f",
    "Setup (s)": "%.1f",
}


def speedups(profile: Profile, name: str) -> None:
    """`name` keys the choice of workers, so that another profile starts from its own."""
    left, right = st.columns([3, 2], gap="medium")
    by_run = speedup_figure(profile.runs)
    with left:
        show_chart(by_run, "speedups")
    with right:
        teams = by_team(profile.runs)
        team = next(iter(teams))
        if len(teams) > 1:
            team = st.selectbox("Workers", list(teams), key=f"team-{name}", label_visibility="collapsed")
        if (by_depth := depth_figure(teams[team])) is None:
            st.caption("No run here has a pipeline.")
        else:
            show_chart(by_depth, "depth")
    rates = listed(dict.fromkeys(map(predicted, profile.runs)))
    several = " Each graph and model has its own baseline." * (len({r.baseline for r in profile.runs}) > 1)
    st.caption(
        f"Ratios of {rates} a second, from untraced, interleaved repeats, with planning counted. "
        f"{' '.join(interval_notes(profile.runs))}{several}"
    )


def interval_notes(runs: list[Run]) -> list[str]:
    notes = [whisker_note(runs)]
    if not all(run.exact for run in runs):
        notes.append("An inexact run comes with its average precision (AP) less the baseline's.")
    return notes


def stages(profile: Profile) -> None:
    show_chart(stage_figure(profile.runs), "stages")
    st.caption(
        "From the traced pass. Thick bars are the computing lane. Thin bars run on side lanes at the same "
        "time, so what lies beyond the diamond is hidden by overlap, or is the cost of tracing."
    )
    if with_workers(profile.runs):
        st.caption("A stage that sends to other workers includes its wait for the slowest of them.")
    if any(run.config.on_snapshots for run in profile.runs):
        st.caption(
            "For a snapshot model, **plan** builds snapshots or their differences on the host, **fetch** "
            "moves them, and **read** rebuilds them on the device and computes the first aggregation, if "
            "the model has one. Then **update** runs the model, and **embed** scores its predictions."
        )


def exactness(profile: Profile) -> None:
    if len(accuracy := accuracy_table(profile.runs)):
        _numbers(accuracy, AP="%.2f")
        st.caption(
            "An inexact run trains another model by design. It and its baseline each train from the start of "
            "the stream, and take the average precision (AP) of the events that follow. That is one seed and "
            "a short training, so a small change either way may be chance."
        )
    left, right = st.columns([3, 2], gap="medium")
    with left:
        for task in dict.fromkeys(run.graph.task for run in profile.runs):
            show_chart(loss_figure(profile.runs, task), f"losses-{task}")
    table = exactness_table(profile.runs)
    with right:
        _table(table.assign(**{"Loss gap": table["Loss gap"].map(_gap, na_action="ignore")}))
    limits = " and ".join(f"{_gap(limit)} for {steps} steps" for steps, limit in EXACTNESS)
    st.caption(
        "Runs that train the same model lie on one curve. The loss gap is the largest difference from the "
        f"baseline in the first {EXACTNESS[-1][0]} steps. A run matches if it stays within {limits}, "
        "which allows for rounding."
    )


def counters(profile: Profile) -> None:
    names = measured_counters(profile.runs)
    if names:
        titles = {name: COUNTERS[name][0] for name in names}
        name = st.pills(
            "Counter",
            names,
            default=names[0],
            required=True,
            format_func=titles.__getitem__,
            key=f"counter-{'-'.join(names)}",
            label_visibility="collapsed",
        )
        show_chart(counter_figure(profile.runs, name or names[0]), "counters")
        _table(counter_table(profile.runs).map(rounded, na_action="ignore"))
    notes = ["The table gives means, unless it says peak. Memory is that of all runs together."] * bool(names)
    if names and with_workers(profile.runs):
        notes.append("With several workers, the counters are those of worker 0 alone.")
    if any(name.startswith("gpu") for name in names):
        notes.append(
            "NVML is too slow to resolve a stage, so it is read during a separate pass of a few seconds."
        )
    if "gpu_energy" in names:
        notes += dict.fromkeys(filter(None, map(why_no_energy, profile.runs)))
    if missing := [title for name, (title, _) in COUNTERS.items() if name not in names]:
        notes.append(f"Not measured: {', '.join(missing)}.")
    st.caption(" ".join(notes))


def runs(profile: Profile) -> None:
    _numbers(run_table(profile.runs))
    st.caption("Setup is compiling, warm-up and capture, which no other time includes.")
    shared, differing = settings(profile.runs)
    if len(differing.columns):
        st.dataframe(differing, placeholder=_MISSING, row_height=28, height="content", width="content")
    st.caption("**Every run:** " + escape(" · ".join(f"{name} {value}" for name, value in shared.items())))
    machine_caption(profile)


def _numbers(table: pd.DataFrame, **own_formats: str) -> None:
    formats = {
        name: st.column_config.NumberColumn(format=(_RUN_FORMATS | own_formats).get(name, "%,.0f"))
        for name in table.select_dtypes("number")
    }
    st.dataframe(table, column_config=formats, placeholder=_MISSING, row_height=28, height="content")


def _table(table: pd.DataFrame) -> None:
    """Unlike a data frame, a table wraps its text, so that all of it fits. It reads that text as Markdown."""
    cells = table.astype(object).fillna(_MISSING).rename(index=escape).reset_index()
    st.table(cells, border="horizontal", hide_index=True)


def _gap(value: float) -> str:
    return f"{value:.1e}" if value else "0"
