"""A run's verdict in plain words: what bounds it, by how much, and what to try."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.advice import overdue, remedies
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.dependencies import SLOWER_WORKER
from engine.analysis.timeline.idle import idle_gaps, lane_times
from engine.analysis.timeline.phrases import ms_words
from engine.analysis.timeline.span_arrays import span_arrays
from engine.profile.run import Run

_WORTH_TRYING = 0.1
_MOST_ADVICE = 3
_FAITHFUL_TRACE = 0.25


@dataclass(frozen=True)
class Verdict:
    """Its sentences are plain text."""

    bound: str | None
    """The largest part of the critical path; `None` for a run without spans."""
    share: float | None
    finding: str
    details: list[str]
    advice: list[str]

    @property
    def text(self) -> str:
        return " ".join([self.finding, *self.details, *self.advice])


def run_verdict(run: Run, cores: int) -> Verdict:
    """`cores` are those of the machine that measured the run."""
    if not len(run.spans) or not (path := critical_path(run)).parts:
        return Verdict(None, None, "This run has no spans, so its time cannot be explained.", [], [])
    shares = {cause: ms / path.wall_ms for cause, ms in Counter(path.parts).most_common()}
    bound, share = next(iter(shares.items()))
    each_step = ms_words(path.parts[bound] / run.steps)
    finding = f"Bound by {bound}: {share:.0%} of the critical path, {each_step} a step."
    details = [f"Halving it would give at most {1 / (1 - share / 2):.2f}×.", *_computing_lane(run)]
    if (waiting := _waiting_for_workers(run)) is not None:
        shares[SLOWER_WORKER], slowest = waiting
        details.append(
            f"A worker waits for a slower one for {shares[SLOWER_WORKER]:.0%} of the time, "
            f"and longest for worker {slowest}."
        )
    if abs(overhead := run.tracing_overhead or 0) > _FAITHFUL_TRACE:
        details.append(f"The traced pass differed from untraced ones by {overhead:+.0%}, so these are rough.")

    return Verdict(bound, share, finding, details, _advice(run, shares, cores))


def _advice(run: Run, shares: dict[str, float], cores: int) -> list[str]:
    """A remedy for each large cause. Those that train the same model come first."""
    found = [("Try", remedy) for remedy in overdue(run)]
    for rank, (cause, share) in enumerate(shares.items()):
        if (rank == 0 or share >= _WORTH_TRYING) and (remedy := next(remedies(run, cause, cores), None)):
            found.append((f"For {cause} ({share:.0%}), try" if rank else "Try", remedy))
    sentences: dict[str, str] = {}
    for opening, (change, reason, _) in sorted(found, key=lambda pair: pair[1].alters_training):
        sentences.setdefault(change, f"{opening} {change}, {reason}.")
    return list(sentences.values())[:_MOST_ADVICE]


def _computing_lane(run: Run) -> list[str]:
    lanes = [lane for lane in lane_times(run) if lane.lane == run.definition.lanes["step"]]
    if not lanes:
        return []
    idle: Counter[str] = Counter()
    for lane in lanes:
        idle.update(lane.idle)
    share = idle.total() / len(lanes) / critical_path(run).wall_ms
    if share < 0.01:
        return ["The computing lane is idle under 1% of the time."]
    cause, _ = idle.most_common()[0]
    return [f"The computing lane is idle {share:.0%} of the time, and the main cause is {cause}."]


def _waiting_for_workers(run: Run) -> tuple[float, int] | None:
    """The share of time in which some lane of the mean worker waits for another, and the most awaited."""
    spans, gaps = span_arrays(run), idle_gaps(run)
    held = gaps.cause == gaps.causes.index(SLOWER_WORKER)
    if not held.any():
        return None
    start, end, worker = gaps.start[held], gaps.end[held], spans.worker[gaps.waiting[held]]
    slowest = pd.Series(end - start).groupby(spans.worker[gaps.awaited[held]]).sum().idxmax()
    waited = sum(_covered(start[worker == n], end[worker == n]) for n in np.unique(worker))
    return waited / run.config.workers / spans.wall, int(slowest)


def _covered(start: np.ndarray, end: np.ndarray) -> int:
    """The length of the union of some intervals."""
    start, end = np.sort(start), np.sort(end)
    return int((end - np.maximum(start, np.concatenate([start[:1], end[:-1]]))).sum())
