"""The Sweeps tab: what each technique adds, strategy against depth, speed against accuracy, and energy."""

import streamlit as st

from engine.analysis.compare.accuracy import AP_NOTE
from engine.analysis.compare.counters import why_no_energy
from engine.analysis.compare.headline import run_name
from engine.analysis.compare.sweeps import depth_grid, scored_runs, sweeps_of
from engine.analysis.compare.waterfall import Waterfall, waterfall
from engine.analysis.workloads import listed
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.sweeps import accuracy_figure, energy_figure, grid_figure
from engine.report.figures.waterfall import waterfall_figure
from engine.util.words import pluralise
from workbench.compare.missing_steps import measure_steps
from workbench.compare.tab_parts import fold_method, lead
from workbench.store.library import Entry
from workbench.widgets import terms, url
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

_TECHNIQUES = {
    "deduplication": "doing repeated work only once",
    "pipelining": "preparing later steps in the background",
    "fusion": "one kernel in place of several PyTorch operations",
    "replay": "running steps as CUDA graphs, without Python",
}


def sweeps(entry: Entry, profile: Profile) -> None:
    opening = st.container()
    runs = _pick_sweep(profile)
    baseline, chain = profile.runs[runs[0].baseline], waterfall(runs)
    with opening:
        lead(_conclusion(chain))
    # Two columns, not two rows, so that a tall chart leaves no hole beside it.
    left, right = st.columns(2, gap="medium")
    with left:
        notes = _show_waterfall(chain)
        if chain.missing:
            st.markdown(
                f"Not measured yet: {listed(f'{each} ({_TECHNIQUES[each]})' for each in chain.missing)}."
            )
            measure_steps(entry, profile, runs)
    with right:
        _show_grid(runs, baseline)
    with right if all(map(why_no_energy, runs)) else left:
        notes += _show_accuracy(runs, baseline)
    with right:
        notes += _show_energy(runs)
    fold_method(notes)


def _pick_sweep(profile: Profile) -> list[Run]:
    found = sweeps_of(profile.runs)
    if len(found) == 1:
        return profile.runs
    fastest = max(profile.runs, key=lambda run: (run.exact, run.speedup))
    default = next(name for name, runs in found.items() if fastest in runs)
    return found[st.selectbox("Runs with", list(found), width=440, **url.one_of("sweep", found, default))]


def _conclusion(chain: Waterfall) -> str:
    if not chain.steps:
        return "No two runs here differ in just one technique, so what each technique adds is not known."
    if chain.whole.after.timed_once:
        return "Each run was timed only once, so what each technique seems to add may be chance."
    # The intervals must not overlap either, or this could credit a run that the page's verdict calls a tie.
    clear = [s for s in chain.steps if s.gain.low > 1 and s.after.speedup_low > s.before.speedup_high]
    if not clear:
        return "None of the techniques measured here makes training clearly faster."
    gains = (f"{s.technique} ({'a further ' * (s is not clear[0])}{s.gain.value:.2f}×)" for s in clear)
    return f"The speedup comes from {listed(gains)}."


def _show_waterfall(chain: Waterfall) -> list[str]:
    """Like the last two, it returns its notes on method."""
    notes = list(chain.impossible.values())
    if not chain.steps:
        return notes
    st.markdown("What each technique adds")
    show_chart(waterfall_figure(chain), "waterfall")
    st.caption(" ".join(f"**{step.technique}**: {_TECHNIQUES[step.technique]}." for step in chain.steps))
    path = ", then ".join(f"**{escape(run_name(step.after))}** adds {step.technique}" for step in chain.steps)
    order = " Another order would share out the gain differently." * (len(chain.steps) > 1)
    return [f"The techniques start from **{escape(run_name(chain.whole.before))}**: {path}.{order}", *notes]


def _show_grid(runs: list[Run], baseline: Run) -> None:
    st.markdown("Each strategy at each depth")
    show_chart(grid_figure(depth_grid(runs)), "strategy-depth")
    inexact = " A star marks a run that trains another model." * any(not run.exact for run in runs)
    st.caption(
        f"Speedups over {escape(run_name(baseline))}: blue is faster, orange slower, and an empty cell was "
        f"not run. Close figures may differ only by noise.{inexact} {terms.definition('Depth')}"
    )


def _show_accuracy(runs: list[Run], baseline: Run) -> list[str]:
    scored = scored_runs(runs, baseline)
    if not any(not each.run.exact for each in scored):
        return [f"There is no chart of speed against accuracy. {_why_no_accuracy(runs)}"]
    st.markdown("Speed against accuracy")
    show_chart(accuracy_figure(scored), "speed-accuracy")
    st.caption(AP_NOTE)
    steps = next(each.run.ap_steps or 0 for each in scored if not each.borrowed)
    notes = [
        f"AP is taken after {pluralise(steps, 'step')} of training with one seed, so a small difference may "
        "be chance."
    ]
    if any(each.borrowed for each in scored):
        notes.append("Exact runs are drawn at their baseline's AP, since they trained the same model.")
    if left_out := len(runs) - len(scored):
        notes.append(f"Left out: {pluralise(left_out, 'run')} whose AP is not known.")
    return [" ".join(notes)]


def _why_no_accuracy(runs: list[Run]) -> str:
    if not all(run.exact for run in runs):
        return "Accuracy was not measured. To measure it, set **Accuracy steps** above 0 and press Run."
    if runs[0].config.on_snapshots:
        return "No strategy for a snapshot model trades accuracy for speed."
    return "No run here trades one for the other. To try that, add **stale** under Strategies and press Run."


def _show_energy(runs: list[Run]) -> list[str]:
    reasons = [why_no_energy(run) for run in runs]
    notes = []
    if not all(reasons):
        st.markdown("Energy")
        show_chart(energy_figure(runs), "energy")
        notes.append("Energy is the whole GPU's, with what it draws when idle. The CPU's is not counted.")
        if any(run.contended for run in runs):
            notes.append("Another program was using the GPU, and its energy counts too.")
    return [*notes, *dict.fromkeys(filter(None, reasons))]
