"""The Sweeps tab: what each technique adds, strategy against depth, speed against accuracy, and energy."""

import streamlit as st

from engine.analysis.compare.counters import why_no_energy
from engine.analysis.compare.sweeps import depth_grid, scored_runs, sweeps_of
from engine.analysis.compare.waterfall import waterfall
from engine.analysis.workloads import listed
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.sweeps import accuracy_figure, energy_figure, grid_figure
from engine.report.figures.waterfall import waterfall_figure
from engine.util.words import pluralise
from workbench.compare.missing_steps import measure_steps
from workbench.store.library import Entry
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape


def sweeps(entry: Entry, profile: Profile) -> None:
    runs = _pick_sweep(profile, entry.stem)
    baseline = profile.runs[runs[0].baseline]
    # Two columns, not two rows, so that a tall chart leaves no hole beside it.
    left, right = st.columns(2, gap="medium")
    with left:
        _waterfall(entry, profile, runs)
    with right:
        _grid(runs, baseline)
    with right if all(map(why_no_energy, runs)) else left:
        _accuracy(runs, baseline)
    with right:
        _energy(runs)


def _pick_sweep(profile: Profile, name: str) -> list[Run]:
    found = sweeps_of(profile.runs)
    if len(found) == 1:
        return profile.runs
    fastest = max(profile.runs, key=lambda run: (run.exact, run.speedup))
    default = next(at for at, runs in enumerate(found.values()) if fastest in runs)
    return found[st.selectbox("Runs with", list(found), default, key=f"sweep-{name}", width=440)]


def _waterfall(entry: Entry, profile: Profile, runs: list[Run]) -> None:
    st.markdown("**What each technique adds**")
    chain = waterfall(runs)
    notes = ["No two exact runs here differ in just one technique."]
    if chain.steps:
        show_chart(waterfall_figure(chain), "waterfall")
        first, last = (f"**{escape(run.label)}**" for run in chain.whole[1:])
        notes = [f"From {first} to {last}{', with 95% intervals' * (not chain.whole.after.timed_once)}."]
    if len(chain.steps) > 1:
        order = ", then ".join(step.technique for step in chain.steps)
        notes.append(f"The order is {order}; another would share out the gain differently.")
    st.caption(" ".join([*notes, *chain.impossible.values()]))
    if chain.missing:
        st.caption(f"**Missing: {listed(chain.missing)}.** This command measures every step of the chart:")
        measure_steps(entry, profile, runs)


def _grid(runs: list[Run], baseline: Run) -> None:
    st.markdown("**Strategy against depth**")
    show_chart(grid_figure(depth_grid(runs)), "strategy-depth")
    inexact = " A star marks a run that trains another model." * any(not run.exact for run in runs)
    st.caption(
        f"Speedup over **{escape(baseline.label)}**: blue is faster, orange slower. An empty cell was not "
        f"run. Hover for intervals.{inexact}"
    )


def _accuracy(runs: list[Run], baseline: Run) -> None:
    st.markdown("**Speed against accuracy**")
    scored = scored_runs(runs, baseline)
    if not any(not each.run.exact for each in scored):
        st.caption(_how_to_get_accuracy(runs))
        return
    show_chart(accuracy_figure(scored), "speed-accuracy")
    steps = next(each.run.ap_steps or 0 for each in scored if not each.borrowed)
    notes = [
        f"Average precision (AP) after {pluralise(steps, 'step')} of training with one seed, so a small "
        "difference may be chance."
    ]
    if any(each.borrowed for each in scored):
        notes.append("Exact runs are drawn at their baseline's AP, since their losses match its own.")
    if left_out := len(runs) - len(scored):
        notes.append(
            f"Left out: {pluralise(left_out, 'run')} with no AP and no match with a run that has one."
        )
    st.caption(" ".join(notes))


def _how_to_get_accuracy(runs: list[Run]) -> str:
    if runs[0].config.on_snapshots and all(run.exact for run in runs):
        return "A snapshot model has no inexact strategy, so no run trades accuracy for speed."
    if all(run.exact for run in runs):
        return (
            "Every run here is exact, so none trades accuracy for speed. For this chart, add **stale** or "
            "**hierarchical** to the strategies and press Run."
        )
    return "Accuracy was not measured. For this chart, run again with **Accuracy steps** above 0."


def _energy(runs: list[Run]) -> None:
    st.markdown("**Energy**")
    reasons = [why_no_energy(run) for run in runs]
    notes = []
    if not all(reasons):
        show_chart(energy_figure(runs), "energy")
        notes.append(
            "The whole GPU's mean power in the counter pass, idle draw included, over the timed rate. "
            "The host's energy is not counted."
        )
        if any(run.contended for run in runs):
            notes.append("Another process was using the GPU, and its energy counts too.")
    if any(reasons):
        notes += ["**Missing.**", *dict.fromkeys(filter(None, reasons))]
    st.caption(" ".join(notes))
