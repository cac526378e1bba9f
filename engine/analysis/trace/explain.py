"""`engine.explain` for a trace: what bounds the program, where its time goes, and what to change."""

from dataclasses import dataclass, field

import pandas as pd

from engine.analysis.trace.advice import Advice, advise
from engine.analysis.trace.bound import Bound, add_slow_rank, find_bound, list_path, sum_causes
from engine.analysis.trace.changes import CUDA_GRAPH
from engine.analysis.trace.gpu_times import GpuTimes, measure_gpus
from engine.analysis.trace.idle_causes import sum_idle
from engine.analysis.trace.operators import sum_kernels, sum_operators
from engine.analysis.trace.predict import Replayer
from engine.analysis.trace.sources import suggest_replacements, sum_lines
from engine.analysis.trace.summary import TraceSummary, summarise
from engine.analysis.trace.work import Role
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile
from engine.util.words import milliseconds

_BUSY, _DISAGREEING = 0.9, 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class TraceExplanation:
    """Times are ms a step, or ms of the whole trace where it has no steps. Sentences hold users' names."""

    verdict: str
    """One sentence."""
    bound: Bound | None
    notes: list[str]
    summary: TraceSummary = field(repr=False)
    gpus: list[GpuTimes]
    """These two cover the whole trace. The rest is empty for a trace whose waits are not known."""
    steps: int | None = None
    ms_per_step: float | None = None
    """The steady pace, without the profiler's cost where that is known."""
    profiled_ms_per_step: float | None = None
    critical_path: dict[str, float] = field(default_factory=dict)
    idle: dict[str, float] = field(default_factory=dict)
    """Of the GPU's busiest stream, by cause."""
    lines: dict[str, float] = field(default_factory=dict)
    """Python's own time on the critical path, by source line."""
    operators: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    kernels: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    advice: list[Advice] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)
    """Why a change cannot apply."""
    replayer: Replayer | None = field(repr=False, default=None)


def explain_trace(trace: TraceProfile) -> TraceExplanation:
    summary, gpus = summarise(trace), measure_gpus(trace)
    try:
        replayer = Replayer(trace)
    except InputError as lack:
        notes = [*summary.sentences[1:], str(lack)]
        verdict = next(iter(summary.sentences), "Nothing was recorded.")
        return TraceExplanation(
            verdict=verdict, bound=_guess_bound(gpus), notes=notes, summary=summary, gpus=gpus
        )
    loop, timeline, steps = replayer.loop, replayer.timeline, replayer.program.steps
    path, causes = list_path(loop, timeline), sum_causes(loop, timeline)
    lines = sum_lines(loop, path)
    bound, verdict = find_bound(replayer, path, lines)
    verdict = verdict if bound == "communication" else add_slow_rank(verdict, loop, timeline, path)
    advice, obstacles = advise(replayer, causes)
    notes = suggest_replacements(loop, path, replayer.ms)
    if bound in ("launches", "synchronisation") and CUDA_GRAPH in obstacles:
        notes.append(obstacles[CUDA_GRAPH])
    return TraceExplanation(
        verdict=verdict,
        bound=bound,
        notes=[*notes, *_qualify(replayer), *replayer.list_doubts()],
        summary=summary,
        gpus=gpus,
        steps=steps,
        ms_per_step=replayer.ms if steps else None,
        profiled_ms_per_step=replayer.program.recorded_ms if steps else None,
        critical_path=causes,
        idle=sum_idle(loop, timeline),
        lines=lines,
        operators=sum_operators(loop),
        kernels=sum_kernels(loop),
        advice=advice,
        obstacles=obstacles,
        replayer=replayer,
    )


def _guess_bound(gpus: list[GpuTimes]) -> Bound | None:
    """With no waits to go by, only a GPU that is nearly always at work tells."""
    span = sum(gpu.span_ms for gpu in gpus)
    if span and sum(gpu.compute_ms for gpu in gpus) >= _BUSY * span:
        return "compute"
    return "communication" if span and sum(gpu.communication_ms for gpu in gpus) >= _BUSY * span else None


def _qualify(replayer: Replayer) -> list[str]:
    program, notes = replayer.program, []
    if program.steps is None:
        notes.append(
            "No steps were found, so the figures are of the whole trace. Steps are told by the optimiser's, "
            "by `profiler.step()` under a schedule, or by a range that recurs."
        )
    elif (unprofiled := program.trace.unprofiled_ms) is not None:
        before, under = milliseconds(unprofiled), milliseconds(program.recorded_ms)
        times = f"A step took {before} before the profiler began, and {under} under it."
        if abs(replayer.ms / unprofiled - 1) <= _DISAGREEING:
            notes.append(f"{times} The profiler's cost is taken out of these figures.")
        else:
            notes.append(
                f"{times} The profiler does not account for that, so the steps themselves vary. These "
                "figures are of the profiled ones. For a surer answer, raise --warmup and --steps."
            )
    if (program.work.role == Role.COMMUNICATION).any() and program.parts["process"].nunique() == 1:
        notes.append(
            "This is one rank, so communication includes its waits for slower ones. "
            "Import a folder with every rank's trace to tell them apart."
        )
    return notes
