"""The Accuracy page: what each model or setting scores, and how long it takes to get there."""

import pandas as pd
import streamlit as st

from engine.profile.evaluation_profile import ERRORS, METRICS, EvaluationProfile
from engine.report import evaluation_table as words
from engine.report.figures.accuracy import final_figure, needs_full_width, validation_figure
from engine.util.words import three_digits
from workbench.accuracy.controls import controls
from workbench.accuracy.forecast import show_forecast
from workbench.accuracy.summary import show_summary
from workbench.store.library import Entry
from workbench.widgets import layout, place, terms
from workbench.widgets.charts import show_chart
from workbench.widgets.downloads import downloads
from workbench.widgets.job_status import followed_job
from workbench.widgets.markup import escape


def accuracy_page() -> None:
    layout.with_sidebar(_results, controls)


def _results() -> None:
    entry = place.open_result(EvaluationProfile)
    if entry is None:
        _introduce()
        return
    profile = entry.load()
    show_summary(entry, profile)
    parts = {
        "Speed and accuracy": lambda: _overview(profile),
        **({"Forecast": lambda: show_forecast(entry, profile)} if profile.metric in ERRORS else {}),
        "Each seed": lambda: _each_seed(profile),
        "Downloads": lambda: _downloads(entry, profile),
    }
    layout.tabs(parts)


def _introduce() -> None:
    layout.verdict("**No model has been evaluated yet.** This page shows what a faster training costs.")
    if (job := followed_job()) and job.active and job.request.kind == "evaluate":
        layout.next_step("Wait for the job below, or reload to see the runs that have ended.")
    else:
        layout.next_step("Choose a graph and some models in the sidebar, and press **Run**.")
    st.markdown(
        "Each combination of your choices is trained to its end, once for each seed. You then get:\n"
        "- **a table for a paper**, of test scores with their deviations, also as LaTeX and CSV;\n"
        "- **a baseline** that needs no training, and a plain warning if a model loses to it;\n"
        "- **scores against seconds**, epoch by epoch and at the end.\n\n"
        "To see what speed costs, list a larger batch under **Batch sizes**, as in `200, 2000`, or add "
        "**stale** under **Strategies**. Each run is saved as it ends, so you can cancel and resume."
    )


def _overview(profile: EvaluationProfile) -> None:
    cells = words.table_cells(profile).reset_index().map(escape)
    for title, best in words.best_cells(profile).items():
        cells.loc[best, title] = "**" + cells.loc[best, title] + "**"
    _show_table(cells)
    st.caption(escape(" ".join(protocol := words.protocol_notes(profile))))
    left, right = (
        (st.container(), st.container()) if needs_full_width(profile) else st.columns(2, gap="medium")
    )
    with left:
        show_chart(validation_figure(profile), "validation")
    with right:
        show_chart(final_figure(profile), "test")
    st.caption("  \n".join(escape(note) for note in words.table_notes(profile) if note not in protocol))
    terms.explain(*{"mrr": ["MRR", "AP, AUC"], "ap": ["AP, AUC"]}.get(profile.metric, ["MAE, RMSE", "MSE"]))


def _each_seed(profile: EvaluationProfile) -> None:
    metric, name = profile.metric, METRICS[profile.metric]
    order = list(dict.fromkeys(run.label for run in profile.runs))
    rows = [
        {
            "Model": escape(run.label),
            "Seed": str(run.config.seed),
            f"Validation {METRICS[profile.validation_metric]}": f"{run.validation[run.best_epoch]:.4f}",
            f"Test {name}": f"{run.scores[f'test_{metric}']:.4f}",
            "Best epoch": f"{run.best_epoch + 1} of {len(run.seconds)}",
            "Seconds to best": three_digits(run.seconds_to_best),
            "Seconds in all": three_digits(sum(run.seconds)),
        }
        for run in sorted(profile.runs, key=lambda run: order.index(run.label))
    ]
    _show_table(pd.DataFrame(rows))
    st.caption(words.SECONDS_NOTE)
    layout.machine_caption(profile)


def _show_table(cells: pd.DataFrame) -> None:
    st.table(cells, border="horizontal", hide_index=True)


def _downloads(entry: Entry, profile: EvaluationProfile) -> None:
    with st.container(border=True):
        downloads(entry, profile)
    st.code(words.to_latex(profile), language=None, wrap_lines=True)
