"""What each span of a run waited for, and which of those ended last."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.span_arrays import NONE, SpanArrays, per_run, span_arrays
from engine.analysis.timeline.unrecorded import between_graphs, latest, stragglers, through_idle_stages
from engine.profile.run import Run
from engine.strategies.strategy import Edge

# The causes that are no stage. They are keys of `dgnn explain --json`.
LAUNCHING = "host launching"
START_AND_DRAIN = "start and drain"
FULL_PIPELINE = "full pipeline"
PREVIOUS_GRAPH = "previous CUDA graph"
SLOWER_WORKER = "slower worker"

DATA, BUFFER, GRAPH = range(3)
"""The kinds of wait: for a result, for room in the pipeline, or for the CUDA graph before."""

_CLOCK_SLACK_NS = 20_000
"""The host's clock and the device's agree only so well."""


@dataclass(frozen=True)
class Dependencies:
    """Spans go by their positions, or `NONE`. All but the first three have an entry for each span."""

    waiting: np.ndarray
    awaited: np.ndarray
    kinds: np.ndarray
    """Every wait but those between workers and those that a lane's order makes."""
    previous: np.ndarray
    """The span before it on its lane."""
    blocker: np.ndarray
    """Of all that it waited for, `previous` included, the span that ended last."""
    kind: np.ndarray
    """Of its wait for `blocker`."""
    straggler: np.ndarray
    """The last worker's span of the same collective, or itself."""


@per_run
def dependencies(run: Run) -> Dependencies:
    """The run must have spans."""
    spans = span_arrays(run)
    everyone = np.arange(len(spans.start))
    plan, graph_before = between_graphs(run, spans)
    previous = _previous_on_lane(spans)
    # A lane's first span in a CUDA graph waits on behalf of the rest.
    first = everyone[(previous == NONE) | (plan[previous] != plan)]
    inferred = [(first, graph_before[first], GRAPH), (first, plan[first], DATA)]
    inferred += [(late, early, _kind(edge)) for edge, late, early in through_idle_stages(run, spans)]
    found = [_borne_out(spans, *wait) for wait in inferred] + [_recorded(run, spans)]
    waiting, awaited, kinds = map(np.concatenate, zip(*found, strict=True))

    followers = everyone[previous != NONE]
    blocker = latest(
        np.concatenate([waiting, followers]),
        np.concatenate([awaited, previous[followers]]),
        spans.end,
        len(everyone),
    )
    kind, decisive = np.full(len(everyone), DATA), awaited == blocker[waiting]
    kind[waiting[decisive]] = kinds[decisive]
    return Dependencies(waiting, awaited, kinds, previous, blocker, kind, stragglers(run, spans))


def _kind(edge: Edge) -> int:
    # `plan` and `fetch` need no result of an earlier batch, only its buffers.
    return BUFFER if edge.plus_depth or (edge.stage in ("plan", "fetch") and edge.back > 0) else DATA


def _borne_out(
    spans: SpanArrays, waiting: np.ndarray, awaited: np.ndarray, kind: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An inferred wait counts only where the times agree with it."""
    start = spans.start[waiting]
    kept = (
        (awaited != NONE) & (spans.start[awaited] < start) & (spans.end[awaited] <= start + _CLOCK_SLACK_NS)
    )
    return waiting[kept], awaited[kept], np.full(kept.sum(), kind)


def _recorded(run: Run, spans: SpanArrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    numbers = pd.Index(run.spans["span"])
    positions = np.flatnonzero(~numbers.duplicated())
    waiting, awaited = (numbers[positions].get_indexer(run.waits[name]) for name in ("span", "waits_for"))
    known = (waiting >= 0) & (awaited >= 0) & (waiting != awaited)
    waiting, awaited = positions[waiting[known]], positions[awaited[known]]

    kinds = np.full(len(waiting), DATA)
    pair = spans.stage[waiting] * len(spans.stages) + spans.stage[awaited]
    distance = spans.batch[waiting] - spans.batch[awaited]
    code = {stage: number for number, stage in enumerate(spans.stages)}
    # Where two edges join the same stages, the distance tells which a wait is.
    for edge in sorted(run.definition.edges, key=_kind, reverse=True):
        if edge.stage in code and edge.waits_for in code:
            along = pair == code[edge.stage] * len(code) + code[edge.waits_for]
            kinds[along if _kind(edge) == BUFFER else along & (distance == edge.back)] = _kind(edge)
    return waiting, awaited, kinds


def _previous_on_lane(spans: SpanArrays) -> np.ndarray:
    order = np.lexsort((spans.start, spans.lane))
    same = spans.lane[order[1:]] == spans.lane[order[:-1]]
    previous = np.full(len(order), NONE)
    previous[order[1:][same]] = order[:-1][same]
    return previous
