"""Waits that a trace does not record, inferred from the strategy and from how the executor runs it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from engine.analysis.timeline.span_arrays import SpanArrays
from engine.analysis.timeline.timeline import NONE, latest
from engine.profile.run import Run
from engine.strategies.strategy import DISK, Edge, Strategy

COLLECTIVES = ("plan", "read", "relay", "write", "sync")


def through_idle_stages(run: Run, spans: SpanArrays) -> Iterator[tuple[Edge, np.ndarray, np.ndarray]]:
    """A stage with nothing to do has no span, but passes waits on. Yield each such edge and its spans."""
    strategy, buffer_batches = run.definition, int(spans.batches.max())
    for edge in _bridges(strategy, set(spans.stages)):
        back = strategy.back(edge)
        if edge.stage == "plan":  # as `unroll` and the executor loosen it
            back = (back if back <= 1 else 1 + buffer_batches) + strategy.depth * (run.config.replay == "on")
        waiting, awaited = np.flatnonzero(spans.of(edge.stage)), np.flatnonzero(spans.of(edge.waits_for))
        # Only a stage's last chunk ends it.
        awaited = awaited[~_keys(spans, awaited).duplicated(keep="last")]
        found = _keys(spans, awaited).get_indexer(_keys(spans, waiting, back))
        yield edge, waiting[found >= 0], awaited[found[found >= 0]]


def _keys(spans: SpanArrays, positions: np.ndarray, back: int = 0) -> pd.Index:
    return pd.Index((spans.batch[positions] - back) * (spans.worker.max() + 1) + spans.worker[positions])


def _bridges(strategy: Strategy, traced: set[str]) -> list[Edge]:
    """The edges that stand for chains through stages without spans, where a lane's order does not."""
    edges = set(strategy.edges)
    for lane in set(strategy.lanes.values()):
        own = [stage for stage, at in strategy.lanes.items() if at == lane]
        edges |= {Edge(stage, own[place - 1], int(place == 0)) for place, stage in enumerate(own)}
    for idle in sorted(strategy.lanes.keys() - traced):
        into = {edge for edge in edges if edge.waits_for == idle}
        out = {edge for edge in edges if edge.stage == idle}
        edges -= into | out
        for first in into - out:
            for second in out - into:
                deep = first.plus_depth or second.plus_depth
                back = strategy.back(first) + strategy.back(second) - strategy.depth * deep
                edges.add(Edge(first.stage, second.waits_for, back, deep))
    lanes = strategy.lanes
    return sorted(e for e in edges - set(strategy.edges) if lanes.get(e.stage) != lanes.get(e.waits_for))


def between_graphs(run: Run, spans: SpanArrays) -> tuple[np.ndarray, np.ndarray]:
    """Under replay, for each span: its CUDA graph's `plan`, and the last span of the graph before."""
    plan, before = np.full((2, len(spans.start)), NONE)
    is_plan, is_held = spans.of(DISK if DISK in spans.stages else "plan"), ~spans.of("plan", DISK)
    # All but the leading stages trail their plan buffer by the depth.
    buffered = spans.batch + run.depth * ~spans.of(*run.definition.leading_stages())
    for worker in np.unique(spans.worker[is_plan]) if run.config.replay == "on" else ():
        plans, held = (np.flatnonzero(chosen & (spans.worker == worker)) for chosen in (is_plan, is_held))
        plans = plans[np.argsort(spans.batch[plans], kind="stable")]
        graph = (np.searchsorted(spans.batch[plans], buffered[held], "right") - 1).clip(0)
        last = latest(graph + 1, held, spans.end, len(plans) + 1)
        plan[held], before[held] = plans[graph], last[graph]
    return plan, before


def number_collectives(run: Run, spans: SpanArrays) -> np.ndarray:
    """A number for each span that its counterparts on the other workers share, or `NONE`."""
    collective = np.full(len(spans.start), NONE)
    if run.config.workers > 1:
        shared = np.flatnonzero(spans.of(*COLLECTIVES))
        parts = pd.DataFrame({name: getattr(spans, name)[shared] for name in ("stage", "batch", "worker")})
        parts["chunk"] = parts.groupby(["stage", "batch", "worker"], sort=False).cumcount()
        collective[shared] = parts.groupby(["stage", "batch", "chunk"], sort=False).ngroup()
    return collective
