"""Makes a profile of what probes found, and says what it is where that falls short."""

import dataclasses
import statistics
from collections.abc import Callable
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path

from engine.errors import InputError
from engine.instrument.machine import describe_machine
from engine.interop.activity import Activity
from engine.interop.torch_import import build_profile
from engine.interop.torch_json import TorchTraces, check_size
from engine.measure.probe.findings import Findings, Settings, read_findings
from engine.profile.legible import legible
from engine.profile.run import table
from engine.profile.trace_profile import SAMPLE_COLUMNS, TRACE_COLUMNS, TraceProfile
from engine.util.words import pluralise

WARMUP = 5
_MOST_STEPS = 10**9


def check_whole(value: object, what: str, lowest: int, highest: int = 2**63 - 1) -> int:
    # A tensor is refused though it could be read: that would wait for the GPU.
    if not isinstance(value, Integral):
        raise InputError(f"{what} must be a whole number, not of type {type(value).__name__}.")
    if not lowest <= int(value) <= highest:
        most = "2⁶³ − 1" if highest == 2**63 - 1 else f"{highest:,}"
        raise InputError(f"{what} must be from {lowest} to {most}, not {value}.")
    return int(value)


def make_settings(folder: str, warmup: int, steps: int | None) -> Settings:
    steps = None if steps is None else check_whole(steps, "steps", 1, _MOST_STEPS)
    return Settings(folder, str(Path.cwd()), check_whole(warmup, "warmup", 0, _MOST_STEPS), steps)


def choose_processes(settings: Settings) -> list[Findings]:
    """The process that recorded most, with its fellow ranks if it has any."""

    def merit(each: Findings) -> tuple[bool, int, int, int, int]:
        marks, size = (each.excerpt.marks, each.excerpt.size) if each.excerpt else (0, 0)
        return each.is_complete, marks, each.steps, size, each.began_ns

    found = sorted(read_findings(settings.folder), key=merit)
    if not found or found[-1].rank is None:
        return found[-1:]
    ranks = {each.rank: each for each in found if each.rank is not None}
    return [ranks[rank] for rank in sorted(ranks)]


def build_recorded(
    settings: Settings,
    found: list[Findings],
    name: str,
    command: str,
    amend: Callable[[Activity], Activity] = lambda activity: activity,
) -> TraceProfile:
    """`found` is from `choose_processes`, and not empty."""
    # Ranks that were stopped at different moments may hold different steps, which cannot be laid together.
    best = max(found, key=lambda each: (each.excerpt is not None, each.excerpt and not each.excerpt.is_spare))
    kept = [each for each in found if _name_window(each) == _name_window(best)]
    profile = _read_excerpts(settings, kept, name, command, amend) if best.excerpt else _list_steps(best)
    machine = describe_machine(profile.machine.gpu)
    # The program may run in another environment than ours.
    ours = {key: machine.versions[key] for key in ("dgnn-workbench", "driver") if key in machine.versions}
    timed = [each.unprofiled_ms for each in kept if each.unprofiled_ms]
    is_timed = timed and best.excerpt and not best.excerpt.is_spare
    notes = describe_shortfall(best)
    if len(kept) < best.local_ranks:
        notes.append(f"Only {len(kept)} of the {best.local_ranks} ranks left these steps.")
    if failure := settings.read_failure():
        notes.append(
            f"The profiler failed with {failure.partition(':')[0]}, and the program ran on without it."
        )
    return dataclasses.replace(
        profile,
        name=name,
        source="record",
        command=command,
        machine=dataclasses.replace(machine, versions=best.versions | ours),
        unprofiled_ms=statistics.fmean(timed) if is_timed else None,
        warnings=[*notes, *profile.warnings],
    )


def _name_window(found: Findings) -> tuple[bool, bool] | None:
    return (found.excerpt.is_spare, found.excerpt.marks > 1) if found.excerpt else None


def _read_excerpts(
    settings: Settings, found: list[Findings], name: str, command: str, amend: Callable[[Activity], Activity]
) -> TraceProfile:
    excerpts = [each.excerpt for each in found if each.excerpt]
    files, traces = [Path(settings.folder, each.file) for each in excerpts], TorchTraces()
    check_size(files, "The recording")
    for file in files:
        traces.add(file, "The recording")
    rows = [
        (process, time, legible(source), activity)
        for process, excerpt in enumerate(excerpts)
        for time, source, activity in excerpt.samples
    ]
    activity = dataclasses.replace(
        traces.gather(),
        samples=table(SAMPLE_COLUMNS, rows),
        process_names={at: f"rank {each.rank}" for at, each in enumerate(found) if each.rank is not None},
    )
    return build_profile(traces, amend(activity), name, command)


def _list_steps(found: Findings) -> TraceProfile:
    """All that is known of a program that was never profiled. These do not nest, so no cause is guessed."""
    ends = [end - found.began_ns for end in found.step_ends_ns or [found.until_ns]]
    stages = ["start-up" if found.steps else "program", *["step"] * (len(ends) - 1)]
    columns = {"stage": "str", "start_ns": "int64", "end_ns": "int64"}
    spans = table(columns, zip(stages, [0, *ends[:-1]], ends, strict=True))
    spans = spans.assign(span=spans.index, kind="start-end", domain="", lane="thread 0", process=0, by_time=0)
    return TraceProfile(
        name="",
        source="record",
        spans=spans.reindex(columns=list(TRACE_COLUMNS)).astype(TRACE_COLUMNS),
        machine=describe_machine(None),
        created=datetime.fromtimestamp(found.began_ns // 10**9, UTC).isoformat(timespec="seconds"),
        command="",
        warnings=[],
    )


def describe_shortfall(found: Findings) -> list[str]:
    excerpt = found.excerpt
    if found.is_complete:
        return []
    ended = f"ended after {pluralise(found.steps, 'step')}" if found.has_ended else "was killed"
    longer = "Let it run for 50 steps, or lower --warmup and --steps."
    if excerpt and not excerpt.is_spare and excerpt.marks > 1:
        cause = "started a profiler of its own" if found.met_profiler else ended
        return [
            f"The program {cause}, which cut the profiled window short, so the figures rest on fewer steps."
        ]
    if found.met_profiler:
        return [
            "The program runs a profiler of its own, and there can be only one, so this holds only what ran "
            "outside that. Turn it off, or give its trace to `dgnn import`."
        ]
    if not found.steps:
        what = (
            "The program took no step of a torch.optim optimiser"
            if found.has_ended
            else "The program was killed"
        )
        if excerpt:
            return [
                f"{what}, so this is a few seconds of it, with the profiler's cost left in. Its steps can be "
                'told only by a range that recurs, such as `with torch.profiler.record_function("step"):`.'
            ]
        return [
            f"{what}, and no operator was seen. Where there is a GPU, the profiler waits for steps: "
            "--warmup 0 starts it as soon as CUDA has started, and CUDA_VISIBLE_DEVICES= at once."
        ]
    early = f"The program {ended}, before the profiled window"
    if not found.has_ended:
        early = "The program was killed before the profiled window was saved"
    if excerpt:
        return [
            f"{early}. This is its warm-up, which is slower than later steps, with the profiler's cost left "
            f"in. {longer}"
        ]
    return [f"{early}, so no operator was seen. {longer}"]
