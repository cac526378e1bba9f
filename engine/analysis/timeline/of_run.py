"""A run's `Timeline`: its stages, with the waits that its tracer recorded and those that it could not."""

import dataclasses

import numpy as np
import pandas as pd

from engine.analysis.timeline.span_arrays import SpanArrays, per_run, span_arrays
from engine.analysis.timeline.timeline import NONE, Timeline, Wait
from engine.analysis.timeline.unrecorded import between_graphs, number_collectives, through_idle_stages
from engine.profile.run import Run
from engine.strategies.strategy import STAGES, Edge

_CLOCK_SLACK_NS = 20_000
"""The host's clock and the device's agree only so well."""


@per_run
def run_timeline(run: Run) -> Timeline:
    """The run must have spans. Their positions are their rows."""
    spans, nothing = span_arrays(run), np.empty(0, np.int64)
    causes = [stage for stage in dict.fromkeys([*STAGES, *spans.stages]) if stage in spans.stages]
    bare = Timeline(
        causes=causes,
        lanes=spans.lanes,
        cause=np.array(list(map(causes.index, spans.stages)))[spans.stage],
        lane=spans.lane,
        start=spans.start,
        end=spans.end,
        collective=number_collectives(run, spans),
        wall=spans.wall,
        **dict.fromkeys(("waiting", "awaited", "kinds", "inferred"), nothing),
    )
    plan, graph_before = between_graphs(run, spans)
    # A lane's first span in a CUDA graph waits on behalf of the rest.
    first = np.flatnonzero((bare.previous == NONE) | (plan[bare.previous] != plan))
    guesses = [(first, graph_before[first], Wait.GRAPH), (first, plan[first], Wait.EVENT)]
    guesses += [(late, early, _kind(edge)) for edge, late, early in through_idle_stages(run, spans)]
    found = [_borne_out(spans, *wait) for wait in guesses] + [_recorded(run, spans)]
    waiting, awaited, kinds = map(np.concatenate, zip(*found, strict=True))
    inferred = np.arange(len(waiting)) < len(waiting) - len(found[-1][0])
    return dataclasses.replace(bare, waiting=waiting, awaited=awaited, kinds=kinds, inferred=inferred)


def _kind(edge: Edge) -> Wait:
    # `plan` and `fetch` need no result of an earlier batch, only its buffers.
    return (
        Wait.BUFFER if edge.plus_depth or (edge.stage in ("plan", "fetch") and edge.back > 0) else Wait.EVENT
    )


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

    kinds = np.full(len(waiting), Wait.EVENT)
    pair = spans.stage[waiting] * len(spans.stages) + spans.stage[awaited]
    distance = spans.batch[waiting] - spans.batch[awaited]
    code = {stage: number for number, stage in enumerate(spans.stages)}
    # Where two edges join the same stages, the distance tells which a wait is.
    for edge in sorted(run.definition.edges, key=_kind, reverse=True):
        if edge.stage in code and edge.waits_for in code:
            along = pair == code[edge.stage] * len(code) + code[edge.waits_for]
            kinds[along if _kind(edge) == Wait.BUFFER else along & (distance == edge.back)] = _kind(edge)
    return waiting, awaited, kinds
