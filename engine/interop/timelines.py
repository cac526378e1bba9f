"""A profile of any kind as every export needs it: a timeline for each run, schedule or trace."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from engine.analysis.compare.accuracy import speedup_words
from engine.interop.explained import IDLE, explain_as_spans
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_profile import KernelProfile
from engine.profile.nesting import nested_tracks
from engine.profile.profile import AnyProfile
from engine.profile.run import SPAN_COLUMNS, Run
from engine.profile.schedule_run import ScheduleRun
from engine.profile.trace_profile import TRACE_COLUMNS, TraceProfile


@dataclass(frozen=True, eq=False)
class Timeline:
    label: str
    graph: str
    settings: dict[str, object]
    """What was run. Every timeline of a profile has the same keys."""
    spans: pd.DataFrame
    lane_order: Iterable[str] = ()
    counters: pd.DataFrame | None = None
    """Only those on the clock of the spans."""
    remark: str = ""
    columns: tuple[str, ...] = tuple(SPAN_COLUMNS)
    """Those of `spans` that were measured. A trace's `batch` and `bytes` may be missing."""

    @property
    def title(self) -> str:
        """Its name in a viewer."""
        return f"{self.label} [{self.remark}]" if self.remark else self.label

    def lanes(self) -> dict[str, pd.DataFrame]:
        """Lane name → its spans in time order. Those of a trace may nest, and the outer one comes first."""
        spans = self.spans
        if spans.empty:
            return {}
        # Putting device times on the host's clock can leave a start just below zero, which viewers drop.
        origin = min(0, spans["start_ns"].min())
        spans = spans.assign(start_ns=spans["start_ns"] - origin, end_ns=spans["end_ns"] - origin)

        by_time = spans.sort_values(["start_ns", "end_ns", "span"])["lane"].unique()
        order = {lane: place for place, lane in enumerate(dict.fromkeys([*self.lane_order, *by_time]))}
        groups = dict(list(spans.groupby(["worker", "lane"])))
        several = spans["worker"].nunique() > 1
        lanes = {}
        for worker, lane in sorted(groups, key=lambda key: (key[0], order[key[1]])):
            name = f"{lane}, worker {worker}" if several else lane
            # Viewers drop or garble spans that overlap without nesting, so those get a lane of their own.
            for number, track in enumerate(nested_tracks(groups[worker, lane]), start=1):
                lanes[name if number == 1 else f"{name} (overlap {number})"] = track
        return lanes


def timelines(profile: AnyProfile) -> list[Timeline]:
    if isinstance(profile, KernelProfile):
        return [_of_schedule(profile, run) for run in profile.schedules]
    if isinstance(profile, TraceProfile):
        return [_of_trace(profile)]
    return [] if isinstance(profile, EvaluationProfile) else [_of_run(run) for run in profile.runs]


def why_no_spans(profile: AnyProfile) -> str | None:
    """As a clause."""
    if isinstance(profile, EvaluationProfile):
        return "an evaluation has scores, and no timeline"
    if isinstance(profile, TraceProfile):
        return None if len(profile.spans) else "the trace recorded no range and no GPU work"
    noun, runs = (
        ("schedule", profile.schedules) if isinstance(profile, KernelProfile) else ("run", profile.runs)
    )
    return None if any(len(run.spans) for run in runs) else f"no {noun} was traced, so there is no timeline"


def _of_run(run: Run) -> Timeline:
    # A GPU run's counters come from a pass of their own. Drawn under these spans, they would mislead.
    counters = run.counters if run.config.device == "cpu" else None
    settings = {
        "strategy": run.strategy,
        "depth": run.depth,
        "workers": run.config.workers,
        "exact": run.exact,
        "speedup": run.speedup,
        "ap_cost": run.ap_cost,
    }
    remark = "" if run.exact else speedup_words(run)
    lanes = run.definition.lanes.values()
    return Timeline(run.label, run.graph.name, settings, run.spans, lanes, counters, remark)


def _of_schedule(profile: KernelProfile, run: ScheduleRun) -> Timeline:
    settings = {name: getattr(profile.config, name) for name in ("model", "heads", "width", "dtype")}
    return Timeline(run.name, profile.graph.name, settings, run.spans)


def _of_trace(profile: TraceProfile) -> Timeline:
    explained = explain_as_spans(profile)
    spans = pd.concat([profile.spans, explained], ignore_index=True).assign(batches=1, worker=0, rows=0)
    # The verdict and the path lead, and a lane's idle time lies just under it.
    leading = explained["lane"][explained["kind"] != IDLE].unique()
    lanes = [*leading, *(name for lane in profile.lanes() for name in (lane, f"{IDLE}: {lane}"))]
    columns = tuple(name for name in TRACE_COLUMNS if name != "kernel")
    return Timeline(profile.name, "", {}, spans, lanes, columns=columns)
