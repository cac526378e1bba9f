"""Plain words for times, spans and causes, shared by explanations and their charts."""

from engine.analysis.timeline import timeline
from engine.analysis.timeline.idle import WAITING_FOR
from engine.analysis.timeline.span_arrays import span_arrays
from engine.profile.run import Run
from engine.strategies.stage_words import stage_activity, stage_words

_ACTIVITIES = {
    timeline.LAUNCHING: "Python's work between stages",
    timeline.START_AND_DRAIN: "waiting at the very start and end",
    timeline.FULL_PIPELINE: "being as many steps ahead as the depth allows",
    timeline.PREVIOUS_GRAPH: "waiting for the GPU to finish earlier steps",
    timeline.SLOWER_WORKER: "waiting for another worker to catch up",
}


def activity(cause: str, on_snapshots: bool) -> str:
    """What the time in a stage, or under another cause, goes on. It reads after "spent on"."""
    if cause.startswith(WAITING_FOR):
        return WAITING_FOR + cause_words(cause.removeprefix(WAITING_FOR), on_snapshots)
    return _ACTIVITIES.get(cause) or stage_activity(cause, on_snapshots)


def cause_name(cause: str) -> str:
    """As charts and tables show it."""
    if cause == timeline.LAUNCHING:
        return "Python overhead"
    stage = cause.removeprefix(WAITING_FOR)
    return cause.removesuffix(stage) + stage_words(stage).name


def cause_words(cause: str, on_snapshots: bool) -> str:
    """Its name with its meaning, such as "backward (computing gradients)"."""
    meaning = activity(cause, on_snapshots)
    return cause if meaning == cause else f"{cause_name(cause)} ({meaning})"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def ms_words(value: float) -> str:
    """To three digits, and never with an exponent."""
    return f"{float(f'{value:.3g}'):,.6f}".rstrip("0").rstrip(".") + " ms"


def batch_words(first: int, count: int, on_snapshots: bool) -> str:
    """A snapshot model's step is named by its last snapshot."""
    if count == 1:
        return f"the step that ends at snapshot {first}" if on_snapshots else f"batch {first}"
    return (
        f"{'the steps that end at snapshots' if on_snapshots else 'batches'} {first} to {first + count - 1}"
    )


def span_words(run: Run, position: int) -> str:
    spans = span_arrays(run)
    batches = batch_words(spans.batch[position], spans.batches[position], run.config.on_snapshots)
    worker = f" on worker {spans.worker[position]}" * (run.config.workers > 1)
    return f"{cause_name(spans.stages[spans.stage[position]])} of {batches}{worker}"
