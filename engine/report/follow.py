"""One span's story: what it waited for, and where else its batch ran."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import idle_gaps
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import ms_words, span_words
from engine.analysis.timeline.span_arrays import span_arrays
from engine.analysis.timeline.timeline import (
    FULL_PIPELINE,
    LAUNCHING,
    NONE,
    PREVIOUS_GRAPH,
    SLOWER_WORKER,
    START_AND_DRAIN,
    Wait,
)
from engine.profile.run import Run
from engine.report.view import Window
from engine.report.window import window_from

_MARGIN = 0.04
_NEEDS = {
    Wait.EVENT: "the result",
    Wait.BUFFER: "room in the pipeline",
    Wait.GRAPH: "the previous CUDA graph to end",
}
_REASONS = {
    FULL_PIPELINE: "a full pipeline, until {} ended",
    PREVIOUS_GRAPH: "the previous CUDA graph, which ended with {}",
    SLOWER_WORKER: "a slower worker, until {} began",
    LAUNCHING: "Python's work between stages",
}


def gap_words(run: Run, gap: int) -> str:
    """The cause of one of `idle_gaps`."""
    gaps = idle_gaps(run_timeline(run))
    cause, awaited = gaps.causes[gaps.cause[gap]], gaps.awaited[gap]
    other = "" if awaited == NONE else span_words(run, awaited)
    if cause != START_AND_DRAIN:
        return _REASONS.get(cause, "waiting for {}").format(other)
    if gaps.waiting[gap] == NONE:
        return "the pipeline's drain"
    return "the pipeline's start" + f", waiting for {other}" * bool(other)


def span_story(run: Run, position: int) -> list[str]:
    """Sentences of plain text."""
    spans, waits, gaps = span_arrays(run), run_timeline(run), idle_gaps(run_timeline(run))
    length = ms_words((spans.end[position] - spans.start[position]) / 1e6)
    on_path = "on" if position in critical_path(run_timeline(run)).spans else "not on"
    _, lane = spans.lanes[spans.lane[position]]
    sentences = [f"It took {length} on the {lane} lane, and is {on_path} the critical path."]
    if (blocker := waits.blocker[position]) == NONE:
        sentences.append("It waited for no other span.")
    elif blocker == waits.previous[position]:
        sentences.append(f"It waited last for its own lane, which was running {span_words(run, blocker)}.")
    else:
        sentences.append(f"It waited last for {span_words(run, blocker)}.")
    sentences += [
        f"Its lane was idle for {ms_words((gaps.end[gap] - gaps.start[gap]) / 1e6)}: {gap_words(run, gap)}."
        for gap in np.flatnonzero(gaps.waiting == position).tolist()
    ]
    return sentences


def awaited_table(run: Run, position: int) -> pd.DataFrame:
    """All that a span waited for, the last to end first."""
    spans, waits = span_arrays(run), run_timeline(run)
    own = waits.waiting == position
    needs = {waits.previous[position]: "its lane"}
    needs |= {other: _NEEDS[kind] for other, kind in zip(waits.awaited[own], waits.kinds[own], strict=True)}
    rows = [
        (span_words(run, other), needs[other], (spans.start[position] - spans.end[other]) / 1e6)
        for other in sorted(needs.keys() - {NONE}, key=lambda other: -spans.end[other])
    ]
    return pd.DataFrame(rows, columns=["Waited for", "Since it needed", "Ended before it (ms)"])


def batch_spans(run: Run, position: int) -> np.ndarray:
    """The positions of every span of this one's batch, on every worker. A plan stands for its first batch."""
    spans = span_arrays(run)
    batch = spans.batch[position]
    return np.flatnonzero((spans.batch <= batch) & (batch < spans.batch + spans.batches))


def batch_window(run: Run, position: int) -> Window:
    """From the batch's first span to its last. Its plan, which is far earlier, counts only if chosen."""
    spans, followed = span_arrays(run), batch_spans(run, position)
    followed = np.append(followed[~spans.of("plan")[followed]], position)
    start, end = int(spans.start[followed].min()), int(spans.end[followed].max())
    margin = max(1, round(_MARGIN * (end - start)))
    origin = max(0, start - margin)
    return window_from([run], [spans.lanes], [origin], (end + margin - origin) / 1e6)
