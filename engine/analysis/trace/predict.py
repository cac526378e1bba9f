"""`engine.predict` for a trace: what its step would take after a change."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from engine.analysis.timeline.timeline import Timeline, Wait
from engine.analysis.trace.changes import apply_changes, parse_changes
from engine.analysis.trace.overhead import remove_overhead
from engine.analysis.trace.program import read_program, why_no_waits
from engine.analysis.trace.replay import Loop, read_loop, replay, step_ms
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile


@dataclass(frozen=True)
class TracePrediction:
    changes: list[str]
    steps: int | None
    ms: float
    before_ms: float
    """Both are of a step, or of the whole trace where it has no steps."""
    assumptions: list[str]
    loop: Loop = field(repr=False)
    timeline: Timeline = field(repr=False)

    @property
    def ms_per_step(self) -> float | None:
        return self.ms if self.steps else None

    @property
    def speedup(self) -> float:
        return self.before_ms / self.ms


class Replayer:
    """A trace's loop, without the profiler's cost where that is known. Keep one to ask it many questions."""

    def __init__(self, trace: TraceProfile) -> None:
        if reason := why_no_waits(trace):
            raise InputError(reason)
        self.program = read_program(trace)
        self.loop = remove_overhead(read_loop(self.program))
        self.timeline = replay(self.loop)
        self.ms = step_ms(self.loop, self.timeline)

    def predict(self, change: str | Iterable[str]) -> TracePrediction:
        changes = parse_changes(change)
        loop, assumptions = apply_changes(self.loop, changes)
        timeline = replay(loop) if changes else self.timeline
        assumptions += self.list_doubts()
        ms = step_ms(loop, timeline)
        return TracePrediction(changes, self.program.steps, ms, self.ms, assumptions, loop, timeline)

    def list_doubts(self) -> list[str]:
        waits, doubts = self.loop.waits, []
        waits = waits[waits["kinds"] != Wait.LAUNCH]
        if inferred := int(waits["inferred"].sum()):
            doubts.append(
                f"Inferred waits: {inferred:,} of the {len(waits):,} between host, streams and threads. The "
                "profiler did not record what they were for, so the times decided."
            )
        if self.program.trace.unprofiled_ms is None and self.program.ranges.is_operator.any():
            doubts.append(
                "The host's times include the profiler's own cost, which is large where operators are "
                "small. `dgnn record` measures that cost, and takes it out."
            )
        return doubts
