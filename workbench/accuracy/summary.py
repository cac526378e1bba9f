"""The top of the page: the answer, where it came from, and what to do next."""

import streamlit as st

from engine.analysis.evaluation import findings, model_rows, still_improving, verdict
from engine.profile.evaluation_profile import EvaluationProfile
from engine.report.evaluation_table import SECONDS_NOTE, caption
from engine.util.words import pluralise
from workbench.accuracy.resume import resume_button
from workbench.jobs.job import is_active
from workbench.store.library import Entry
from workbench.widgets import layout
from workbench.widgets.markup import escape

_METHOD = "Each run is validated after every epoch, and its test scores are those of its best one."


def show_summary(entry: Entry, profile: EvaluationProfile) -> None:
    gist, rest = verdict(profile)
    layout.verdict(f"**{escape(gist)}**{escape(rest)}")
    graph, seeds = profile.graph, len({run.config.seed for run in profile.runs})
    size = pluralise(graph.snapshots, "snapshot") if graph.snapshots else pluralise(graph.events, "event")
    facts = [f"**{escape(graph.name)}**, {size}", pluralise(seeds, "seed")]
    layout.provenance(
        entry, profile, profile.on_gpu, facts, [escape(caption(profile)), _METHOD, SECONDS_NOTE]
    )
    if said := findings(profile):
        st.markdown(escape(" ".join(said)))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        layout.next_step(_advise(entry, profile, seeds))
        if profile.missing and entry.incomplete:
            resume_button(entry)


def _advise(entry: Entry, profile: EvaluationProfile, seeds: int) -> str:
    if profile.missing:
        left = f"the other {pluralise(profile.missing, 'run')}"
        if entry.incomplete:
            return f"Press **Resume** to train {left}."
        if is_active(entry.key):
            return f"Wait for {left}, or reload to see each as it ends."
        return f"To train {left}, give its command again with `--resume`."
    could_add_history = not any(run.config.pair_history or run.config.on_snapshots for run in profile.runs)
    if could_add_history and all(row.loses_to for row in model_rows(profile)):
        return "Choose **with** under **Pair history**, so that a model sees what EdgeBank does."
    if 2 * still_improving(profile) > len(profile.runs):
        return "Most runs were still improving: raise **Epochs**, or set **Patience**, and press **Run**."
    if seeds == 1:
        return "One seed gives no deviation: list more under **Seeds**, and press **Run**."
    return "Take the table as LaTeX or CSV from the **Downloads** tab."
