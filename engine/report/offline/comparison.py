"""The report of a comparison: the answer, the reasons, then the evidence."""

from collections.abc import Sequence

from engine.analysis.compare.accuracy import AP_NOTE, speedup_words
from engine.analysis.compare.headline import Headline, headlines, run_name, verdict
from engine.analysis.timeline.difference import step_difference
from engine.analysis.timeline.explain import explain_run
from engine.analysis.timeline.phrases import cause_words
from engine.analysis.timeline.stage_times import stage_ms
from engine.analysis.workloads import baseline_names, listed
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.excerpt import left_out
from engine.report.figures.curves import loss_figure
from engine.report.figures.difference import difference_figure
from engine.report.figures.speedups import speedup_figure, whisker_note
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.glossary import define
from engine.report.offline.document import Document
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
from engine.report.window import default_runs, opening_window
from engine.strategies.summaries import summary_for
from engine.util.words import milliseconds

_FORMATS = {
    **dict.fromkeys(("Speedup", "95% low", "95% high", "AP"), ".2f"),
    "Step (ms)": ",.3f",
    AP_CHANGE: "+.2f",
    RECORDED_STEP: ",.3f",
    "Setup (s)": ".1f",
    "Steps trained": ",.0f",
    "Loss gap": ".2g",
}


def add_comparison(document: Document, profile: Profile) -> None:
    runs, answers = profile.runs, headlines(profile.runs)
    for group, answer in zip(baseline_names([each.baseline for each in answers]), answers, strict=True):
        _add_answer(document, answer, group if len(answers) > 1 else "")
    document.heading("Speedups")
    document.chart(speedup_figure(runs))
    document.note(f"The runs were timed in turns, preparation included. {whisker_note(runs)}")
    _describe_strategies(document, runs)
    _define(document, "Baseline", *["Depth"] * any(run.definition.uses_depth for run in runs))
    if not all(run.exact for run in runs):
        document.note(AP_NOTE)
    if any(len(run.spans) for run in runs):
        _add_traces(document, profile, answers)
    else:
        document.note("This result has no timelines, so its time cannot be explained.")
    _add_exactness(document, runs)
    _add_runs(document, runs)


def _add_answer(document: Document, answer: Headline, group: str) -> None:
    best, baseline = answer.winner, answer.baseline
    details = [f"A step of {run_name(baseline)} takes {milliseconds(baseline.ms_per_step)}."]
    if verdict(best) == "faster":
        details = [
            f"It takes {milliseconds(best.ms_per_step)} a step, against {milliseconds(baseline.ms_per_step)}."
        ]
    details += [answer.ties] * bool(answer.ties)
    details += [answer.sameness] * bool(answer.checked and not answer.differing)
    for run in answer.fastest_inexact:
        details.append(
            f"Not ranked, since it trains another model: {run_name(run)}, at {speedup_words(run)}."
        )
    document.paragraph(" ".join(details), f"For {group}: " * bool(group) + answer.sentence)
    warnings = ["The repeats disagree, so these speedups are uncertain."] * answer.noisy
    warnings += ["The baseline itself trains another model than the plain loop."] * (not baseline.exact)
    document.warnings([*warnings, *[answer.sameness] * bool(answer.differing)])


def _describe_strategies(document: Document, runs: Sequence[Run]) -> None:
    models = [run.config.model for run in runs]
    summaries = {run.strategy: summary_for(run.definition, models) for run in runs}
    document.note(" ".join(f"{name}: {summary}" for name, summary in summaries.items() if summary))


def _define(document: Document, *words: str) -> None:
    document.note(" ".join(f"{word}: {define(word)}." for word in words))


def _add_traces(document: Document, profile: Profile, answers: Sequence[Headline]) -> None:
    runs = profile.runs
    document.heading("Timelines")
    shown = default_runs(runs, answers)
    window = opening_window(shown)
    document.chart(timeline_figure(shown, window, answers, gaps=True, path=True))
    missing = "; ".join(run.label for run in runs if run not in shown)
    absent = f" Not drawn: {missing}." * bool(missing)
    document.note(
        f"{left_out(window, len(runs))}{absent} The profile file holds them all. "
        "Point at a gap to see what it waited for."
    )
    _define(document, "Lane", "Span", "Critical path", "Traced pass")
    document.heading("What limits each run")
    for explanation in (explain_run(run, profile) for run in profile.runs):
        document.paragraph(explanation.verdict, f"{explanation.label}.")
    document.heading("Time by stage")
    document.chart(stage_figure(runs))
    stages = (cause_words(stage, run.config.on_snapshots) for run in runs for stage in stage_ms(run))
    document.note(
        "Thick bars run one after another, and thin ones run in the background at the same time. "
        f"The stages are {listed(dict.fromkeys(stages))}."
    )
    if pairs := [(each.baseline, each.winner) for each in answers if each.winner is not each.baseline]:
        document.heading("Where the difference comes from")
    for pair in pairs:
        document.paragraph(step_difference(*pair).summary)
        document.chart(difference_figure(*pair))


def _add_exactness(document: Document, runs: Sequence[Run]) -> None:
    document.heading("Exactness")
    for task in dict.fromkeys(run.graph.task for run in runs):
        document.chart(loss_figure(runs, task))
    document.table(exactness_table(runs), **_FORMATS)
    document.note(exactness_note())
    if len(accuracy := accuracy_table(runs)):
        document.table(accuracy, **_FORMATS)
        document.note(
            "Average precision (AP) after a short training with one seed, so small changes may be chance."
        )


def _add_runs(document: Document, runs: Sequence[Run]) -> None:
    document.heading("Runs")
    table = run_table(runs)
    document.table(table, **{name: _FORMATS.get(name, ",.0f") for name in table.select_dtypes("number")})
    document.note(" ".join(f"{name}: {note}" for name, note in COLUMN_NOTES.items() if name in table))
    shared, differing = settings(runs)
    if len(differing.columns):
        document.table(differing)
    document.note("Every run: " + " · ".join(f"{name} {value}" for name, value in shared.items()))
