"""Plain words for times and spans, shared by explanations and their charts."""

from engine.analysis.timeline.span_arrays import span_arrays
from engine.profile.run import Run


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
    return f"{spans.stages[spans.stage[position]]} of {batches}{worker}"
