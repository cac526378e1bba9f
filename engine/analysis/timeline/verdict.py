"""A run's verdict in plain words: what bounds it, by how much, and what to try."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from engine.analysis.timeline.advice import Remedy, overdue, remedies
from engine.analysis.timeline.controls import Change, Controls
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import idle_gaps, lane_times
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import activity, cause_name, cause_words, ms_words, percent
from engine.analysis.timeline.span_arrays import span_arrays
from engine.analysis.timeline.timeline import SLOWER_WORKER
from engine.profile.profile import Profile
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


def run_verdict(run: Run, profile: Profile, controls: Controls) -> Verdict:
    """Of one of the profile's runs. The advice is worded for `controls`, and keeps to what they allow."""
    if not len(run.spans) or not (path := critical_path(run_timeline(run))).parts:
        return Verdict(None, None, "This run has no timeline, so its time cannot be explained.", [], [])
    shares = {cause: ms / path.wall_ms for cause, ms in Counter(path.parts).most_common()}
    bound, share = next(iter(shares.items()))
    finding = (
        f"The largest part of a step is {cause_words(bound, run.config.on_snapshots)}: "
        f"{share:.0%} of its time, or {ms_words(path.parts[bound] / run.steps)}."
    )
    best = 1 / (1 - share / 2)
    details = [
        f"If {cause_name(bound)} took half as long, training would be at most {best:.2f}× as fast.",
        *_computing_lane(run),
    ]
    if run.traffic.features_from_disk:
        details.append(
            f"The cache held {run.traffic.hit_rate:.0%} of the features, and the rest came from disk."
        )
    if (waiting := _waiting_for_workers(run)) is not None:
        shares[SLOWER_WORKER], slowest = waiting
        details.append(
            f"Workers spend {percent(shares[SLOWER_WORKER])} of their time waiting for each other, "
            f"mostly for worker {slowest}."
        )
    if abs(overhead := run.tracing_overhead or 0) > _FAITHFUL_TRACE:
        details.append(
            f"These figures are rough: while they were being recorded, a step took {abs(overhead):.0%} "
            f"{'more' if overhead > 0 else 'less'} time than usual."
        )
    return Verdict(bound, share, finding, details, _advice(run, shares, profile, controls))


def _advice(run: Run, shares: dict[str, float], profile: Profile, controls: Controls) -> list[str]:
    """A remedy for each large cause. Those that train the same model come first."""

    def worded(found: Iterable[Remedy]) -> Iterator[tuple[Remedy, str]]:
        return ((each, words) for each in found if (words := _suggest(each, run, profile, controls)))

    chosen = list(worded(overdue(run)))
    for rank, (cause, share) in enumerate(shares.items()):
        if rank == 0 or share >= _WORTH_TRYING:
            chosen += islice(worded(remedies(run, cause, profile.machine.cores)), 1)
    sentences: dict[Change, str] = {}
    for remedy, words in sorted(chosen, key=lambda pair: pair[0].alters_training):
        sentences.setdefault(remedy.change, words)
    return list(sentences.values())[:_MOST_ADVICE]


def _suggest(remedy: Remedy, run: Run, profile: Profile, controls: Controls) -> str | None:
    """`None` where the reader cannot make the change, or the profile has tried it with no clear gain."""
    if not controls.allow(remedy.change):
        return None
    tried = [other for other in profile.runs if _differs_by(remedy.change, run, other)]
    if tried and not any(other.speedup_low > run.speedup_high for other in tried):
        return None
    return f"{'Use' if tried else 'Try'} {controls.phrase(remedy.change)}: {remedy.reason}."


def _differs_by(change: Change, run: Run, other: Run) -> bool:
    """Whether `other` is `run` with the change made, and with whatever follows from it."""
    if other.baseline != run.baseline or change.value is None:
        return False
    wanted = vars(run.config) | {change.option: change.value}
    free = ("chunks", "depth") if change.option == "strategy" else ("chunks",)
    return all(value == wanted[name] for name, value in vars(other.config).items() if name not in free)


def _computing_lane(run: Run) -> list[str]:
    lanes = [lane for lane in lane_times(run_timeline(run)) if lane.lane == run.definition.lanes["step"]]
    if not lanes:
        return []
    idle: Counter[str] = Counter()
    for lane in lanes:
        idle.update(lane.idle)
    share = idle.total() / len(lanes) / critical_path(run_timeline(run)).wall_ms
    if share < 0.01:
        return ["The model hardly ever sits idle."]
    cause = activity(idle.most_common()[0][0], run.config.on_snapshots)
    return [f"The model sits idle for {share:.0%} of the time, and the main cause is {cause}."]


def _waiting_for_workers(run: Run) -> tuple[float, int] | None:
    """The share of time in which some lane of the mean worker waits for another, and the most awaited."""
    spans, gaps = span_arrays(run), idle_gaps(run_timeline(run))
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
