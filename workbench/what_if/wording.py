"""The page's sentences: what is predicted, how that turned out, and what to do next."""

from engine.analysis.compare.across import step_interval
from engine.analysis.simulate.links import LINKS
from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import relative_error
from engine.analysis.workloads import listed
from engine.profile.run import Run
from engine.report.trace_words import describe_error
from engine.strategies.named import AUTO
from engine.strategies.stage_words import stage_words
from engine.util.words import milliseconds
from workbench.what_if.checks import Outcome
from workbench.widgets.markup import escape

AGAIN = "Measure it again"

_ALIKE = 0.02
_DRIFT = 0.1


def name_of(run: Run | Prediction) -> str:
    strategy, workers = run.definition, run.config.workers
    depth = f" at depth {strategy.depth}" * strategy.uses_depth
    return strategy.name + depth + f" on {workers} workers" * (workers > 1)


def verdict(shown: Outcome) -> str:
    prediction, real = shown.prediction, shown.real
    subject, start = escape(name_of(prediction)), escape(name_of(shown.start))
    if shown.question.strategy == AUTO.name:
        subject += ", which auto would pick,"
    if changes := _imagined(shown):
        subject = f"With {listed(changes)}, {subject}"
    start = "it is now" if name_of(prediction) == name_of(shown.start) else start
    ratio, time = shown.start.ms_per_step / prediction.ms_per_step, milliseconds(prediction.ms_per_step)
    gain = describe_ratio(ratio)
    inexact = ", at a cost in accuracy that is not predicted" * (not prediction.exact)
    if real is None:
        before = milliseconds(shown.start.ms_per_step)
        return f"{subject} is predicted to **{gain}** as {start}: {time} a step against {before}{inexact}."
    return (
        f"**{subject} {_judge(shown, real, start)}.** It really took {milliseconds(real.ms_per_step)} "
        f"a step, where {start} took {milliseconds(shown.start.ms_per_step)}; "
        f"the predicted time was {error_words(prediction, real)}."
    )


def _judge(shown: Outcome, real: Run, start_name: str) -> str:
    """Whether the change is worth making. Runs that took turns are judged as the Compare page does."""
    pair = (shown.start, real)
    together = real in shown.profile.runs and real.baseline == shown.start.baseline
    one, other = (run.interval if together else step_interval(run) for run in pair)
    if _drift(shown) or not (one[0] > other[1] or one[1] < other[0]):
        return f"is no clear gain over {start_name}, given the timing noise"
    if (ratio := shown.start.ms_per_step / real.ms_per_step) < 1:
        return f"is not worth it: it takes {1 / ratio:.2f}× as long as {start_name}"
    worth = "is worth it:" if real.exact else "may cost accuracy, but is"
    return f"{worth} {ratio:.2f}× as fast as {start_name}"


def describe_ratio(speedup: float) -> str:
    if abs(speedup - 1) < _ALIKE:
        return "be about as fast"
    return f"be {speedup:.2f}× as fast" if speedup > 1 else f"take {1 / speedup:.2f}× as long"


def error_words(prediction: Prediction, real: Run) -> str:
    return describe_error(relative_error(prediction, real))


def next_step(shown: Outcome, can_run: bool) -> str:
    if can_run and (drift := _drift(shown)):
        return drift
    if shown.question.imaginary:
        return "Try another of the **Faster stages** in the sidebar, to find the one most worth speeding up."
    if shown.real is None and can_run and name_of(shown.prediction) != name_of(shown.start):
        return "Press **Run the real thing** to check it, or change **Strategy** or **Depth** in the sidebar."
    return (
        "Try another **Strategy** or **Depth** in the sidebar, or speed a stage up under **Faster stages**."
    )


def _drift(shown: Outcome) -> str | None:
    """The job also times the run that the prediction came from, which shows a change in the machine."""
    if shown.check is None or shown.check is shown.entry:
        return None
    then, now = shown.prediction.based_on, shown.check.load().runs[0]
    if abs(now.ms_per_step / then.ms_per_step - 1) < _DRIFT:
        return None
    return (
        f"Press **{AGAIN}**: the machine's own speed had changed, and "
        f"{escape(name_of(then))} took {milliseconds(now.ms_per_step)}, not {milliseconds(then.ms_per_step)}."
    )


def _imagined(shown: Outcome) -> list[str]:
    question = shown.question
    changes = [f"{stage_words(stage).name} {factor:g}× as fast" for stage, factor in question.speed]
    changes += [LINKS[question.link].title] if question.link else []
    changes += [f"a link of {question.bandwidth:g} GB/s"] if question.bandwidth is not None else []
    return changes + ([f"{question.latency:g} µs of latency"] if question.latency is not None else [])
