"""The report of a comparison: the answer, the reasons, then the evidence."""

from collections.abc import Sequence

from engine.analysis.compare.accuracy import speedup_words
from engine.analysis.compare.headline import TIMED_ONCE, Headline, headlines, verdict
from engine.analysis.compare.speedups import EXACTNESS
from engine.analysis.timeline.difference import step_difference
from engine.analysis.timeline.explain import explain
from engine.analysis.workloads import listed
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.excerpt import left_out
from engine.report.figures.curves import loss_figure
from engine.report.figures.difference import difference_figure
from engine.report.figures.speedups import speedup_figure, whisker_note
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.offline.document import Document
from engine.report.run_table import AP_CHANGE, accuracy_table, exactness_table, run_table, settings
from engine.report.window import default_runs, opening_window
from engine.util.words import milliseconds

_FORMATS = {
    **dict.fromkeys(("Speedup", "95% low", "95% high", "AP"), ".2f"),
    "Step (ms)": ",.3f",
    AP_CHANGE: "+.2f",
    "Tracing overhead (%)": "+z.0f",
    "Setup (s)": ".1f",
    "Steps trained": ",.0f",
    "Loss gap": ".2g",
}


def add_comparison(document: Document, profile: Profile) -> None:
    runs, answers = profile.runs, headlines(profile.runs)
    for answer in answers:
        _add_answer(document, answer)
    document.heading("Speedups")
    document.chart(speedup_figure(runs))
    document.note(f"From untraced, interleaved repeats, with planning counted. {whisker_note(runs)}")
    if any(len(run.spans) for run in runs):
        _add_traces(document, profile, answers)
    else:
        document.note("This profile has no spans, so it has no timelines, stages or verdicts.")
    _add_exactness(document, runs)
    _add_runs(document, runs)


def _add_answer(document: Document, answer: Headline) -> None:
    best, baseline = answer.winner, answer.baseline
    exact = "exact " * bool(answer.inexact)
    details = [f"A step of {baseline.label} takes {milliseconds(baseline.ms_per_step)}."]
    if verdict(best) == "faster":
        among = " among the exact runs" * bool(exact)
        lead = f"{best.label} wins{among}, at {best.speedup:.2f}× the speed of {baseline.label}."
        details = [
            f"The 95% interval is {best.speedup_low:.2f} to {best.speedup_high:.2f}. A step takes "
            f"{milliseconds(best.ms_per_step)}, against {milliseconds(baseline.ms_per_step)}."
        ]
        if close := [run.label for run in (answer.fastest, *answer.tied) if run is not best]:
            details.append(f"Within noise of the fastest: {'; '.join(close)}.")
    elif answer.others and best.timed_once:
        lead = TIMED_ONCE
    elif answer.others and best is baseline:
        lead = f"No {exact}run beat the baseline, {baseline.label}."
    elif answer.others:
        lead = f"The fastest {exact}run is not clearly ahead of the baseline, {baseline.label}."
    else:
        lead = f"{baseline.label} has no other {exact}run to be compared with."
    for run in answer.fastest_inexact:
        details.append(f"Not ranked, since it trains another model: {run.label}, at {speedup_words(run)}.")
    document.paragraph(" ".join(details), lead)
    warnings = ["The repeats disagree, so the intervals are wide."] * answer.noisy
    warnings += ["The baseline is inexact itself."] * (not baseline.exact)
    if differing := [run.label for run in answer.differing]:
        warnings.append(f"These runs did not train the same model as the baseline: {'; '.join(differing)}.")
    document.warnings(warnings)


def _add_traces(document: Document, profile: Profile, answers: Sequence[Headline]) -> None:
    runs = profile.runs
    document.heading("Timelines")
    shown = default_runs(runs)
    window = opening_window(shown)
    document.chart(timeline_figure(shown, window, gaps=True, path=True))
    missing = "; ".join(run.label for run in runs if run not in shown)
    absent = f" Not drawn: {missing}." * bool(missing)
    document.note(
        f"{left_out(window, len(runs))}{absent} The profile's own file holds them all. "
        "Spans come from a traced pass, and step times from untraced ones. Hover over a gap for its cause."
    )
    document.heading("What bounds each run")
    for explanation in explain(profile):
        document.paragraph(explanation.verdict, f"{explanation.label}.")
    document.heading("Time by stage")
    document.chart(stage_figure(runs))
    document.note("From the traced pass. Thin bars run on side lanes, at the same time as the thick ones.")
    if pairs := [(each.baseline, each.winner) for each in answers if each.winner is not each.baseline]:
        document.heading("Where the difference went")
    for pair in pairs:
        document.paragraph(step_difference(*pair).summary)
        document.chart(difference_figure(*pair))


def _add_exactness(document: Document, runs: Sequence[Run]) -> None:
    document.heading("Exactness")
    for task in dict.fromkeys(run.graph.task for run in runs):
        document.chart(loss_figure(runs, task))
    document.table(exactness_table(runs), **_FORMATS)
    limits = listed(f"{limit:.0e} for {steps} steps" for steps, limit in EXACTNESS)
    document.note(f"The loss gap is the largest difference from the baseline. A match stays within {limits}.")
    if len(accuracy := accuracy_table(runs)):
        document.table(accuracy, **_FORMATS)
        document.note(
            "Average precision (AP) after a short training with one seed, so small changes may be chance."
        )


def _add_runs(document: Document, runs: Sequence[Run]) -> None:
    document.heading("Runs")
    table = run_table(runs)
    document.table(table, **{name: _FORMATS.get(name, ",.0f") for name in table.select_dtypes("number")})
    shared, differing = settings(runs)
    if len(differing.columns):
        document.table(differing)
    document.note("Every run: " + " · ".join(f"{name} {value}" for name, value in shared.items()))
