"""The changes to a program that can be predicted. Each alters a loop's durations and waits."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from engine.analysis.timeline.timeline import NONE, Wait
from engine.analysis.trace.causes import GENERAL
from engine.analysis.trace.cuda_graph import capture_graph
from engine.analysis.trace.ranges import LOADER_WITH_WORKERS
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.syncs import INHERENT, READ, UPLOAD, list_syncs, name_syncs
from engine.analysis.trace.work import Role
from engine.errors import InputError
from engine.profile.trace_profile import LOADER
from engine.util.options import hint

NO_SYNC, OVERLAP_COPIES, CUDA_GRAPH, SCALE = "no-sync", "overlap-copies", "cuda-graph", "scale:"
LARGEST_FACTOR = 1000

_PINNED_GB_PER_S = {9: 50.0, 8: 24.0, 0: 12.0}
"""By the first generation of GPU to have it: what PCIe 5, 4 and 3 deliver over 16 lanes."""
_ASYNC_CALL_NS = 10_000

Changed = tuple[Loop, list[str]]
"""With what was assumed."""


def parse_changes(given: str | Iterable[str]) -> list[str]:
    """In the order in which they apply. Commas part all but scales, whose names may hold them."""
    changes = []
    for text in [given] if isinstance(given, str) else given:
        changes += (
            [text.strip()] if text.strip().startswith(SCALE) else [part.strip() for part in text.split(",")]
        )
    for change in changes:
        if change.startswith(SCALE):
            parse_scale(change)
        elif change not in _FIXED:
            raise InputError(
                f"Unknown change {change!r}.{hint(change, _FIXED)} Choose from: {', '.join(_FIXED)}, "
                f"{SCALE}NAME=FACTOR."
            )
    return [change for change in changes if change not in _FIXED] + [
        name for name in _FIXED if name in changes
    ]


def apply_changes(loop: Loop, changes: list[str]) -> Changed:
    """One that cannot apply raises an `InputError` that says why."""
    assumptions = []
    for change in changes:
        loop, assumed = _FIXED[change](loop) if change in _FIXED else _scale(loop, *parse_scale(change))
        assumptions += assumed
    return loop, assumptions


def _drop_syncs(loop: Loop) -> Changed:
    syncs = list_syncs(loop)
    reads, staying = (syncs[syncs["purpose"] == purpose] for purpose in (READ, INHERENT))
    places = name_syncs(staying["words"])
    needed = f"The syncs in {places} are the operators' own, as when a result's size depends on the data"
    if reads.empty:
        reason = "the host never waits for a GPU within a step."
        reason = f"the host waits only for uploads, which {OVERLAP_COPIES} mends." if len(syncs) else reason
        reason = f"the program reads no value from the GPU. {needed}." if len(staying) else reason
        raise InputError(f"{NO_SYNC} cannot apply: {reason}")
    operator, waiting = loop.program.ranges.operator[loop["span"]], reads["waiting"].to_numpy()
    gone = np.isin(operator, operator[waiting]) & (operator != NONE) & (loop["role"] == Role.HOST)
    gone[waiting] = True
    assumptions = [
        f"The host no longer waits in {name_syncs(reads['words'])}, and nothing in the step needs the value."
    ]
    assumptions += [f"{needed}, so they stay."] * bool(len(staying))
    return loop.change(
        loop.waits.drop(reads.index), duration=np.where(gone, 0, loop["duration"])
    ), assumptions


def _overlap_copies(loop: Loop) -> Changed:
    uploads, work = np.flatnonzero(loop["role"] == Role.UPLOAD), loop.program.work
    if not len(uploads):
        raise InputError(f"{OVERLAP_COPIES} cannot apply: no step copies anything from the host to a GPU.")
    generation = loop.program.trace.gpu_generation or 0
    speed = next(speed for first, speed in _PINNED_GB_PER_S.items() if generation >= first)
    positions, duration, lane = loop.parts.index[uploads], loop["duration"].copy(), loop["lane"].copy()
    pageable = work.pageable[positions]
    pinned = np.minimum(duration[uploads], work.bytes[positions] / speed)
    duration[uploads] = np.where(pageable, pinned, duration[uploads])
    lane[uploads] = len(loop.program.timeline.lanes) + loop["process"][uploads]

    syncs = list_syncs(loop)
    syncs = syncs[syncs["purpose"] == UPLOAD]
    calling = (loop["role"] == Role.HOST) & (loop["call"] != NONE)
    calling &= np.isin(loop["call"], loop["call"][np.append(uploads, syncs["waiting"])])
    duration[calling] = duration[calling].clip(max=_ASYNC_CALL_NS)
    waits = loop.waits.drop(syncs.index)
    # A batch that was sent during the step before is there when it is needed.
    is_upload = loop["role"] == Role.UPLOAD
    waits = waits[~is_upload[waits["awaited"]]]
    assumptions = [
        "Each batch is sent on a side stream during the step before, so no upload depends on that step."
    ]
    if pageable.any():
        loads_itself = (
            LOADER in loop.program.timeline.causes
            and not loop.program.ranges.named(LOADER_WITH_WORKERS).any()
        )
        who = "The data is pinned beforehand, or by the loader's own thread."
        if loads_itself:
            # Pinning is a copy on the host, which is also what a pageable upload spends its time on.
            launches = waits[(waits["kinds"] == Wait.LAUNCH) & waits["waiting"].isin(uploads[pageable])]
            np.add.at(duration, launches["awaited"], loop["duration"][launches["waiting"]])
            who = "The loader has no workers, so the loop pins each batch, in the time that its upload took."
        assumptions.append(f"Pinned memory moves {speed:g} GB/s. {who}")
    return loop.change(
        waits, duration=duration, lane=lane, lag=np.where(is_upload, 0, loop["lag"])
    ), assumptions


def _scale(loop: Loop, name: str, factor: float) -> Changed:
    program, span = loop.program, loop["span"]
    ranges, spans = program.ranges, program.trace.spans
    causes = program.timeline.causes
    kernels = program.trace.kernels["kernel"][program.trace.kernels["name"] == name]
    named = np.append((spans["stage"] == name) | spans["kernel"].isin(kernels), False)
    named |= np.array([each == name for each in ranges.names], bool)[ranges.name]
    chosen = ranges.under(named)[span]
    if name in GENERAL and name in causes:
        chosen |= loop["cause"] == causes.index(name)
    if not chosen.any():
        known = {*causes, *(ranges.names[code] for code in np.unique(ranges.name[span]))}
        raise InputError(
            f"No range, operator or kernel in the steps is named {name!r}.{hint(name, known)} "
            "`dgnn explain` lists the names."
        )
    duration = np.where(chosen, loop["duration"] * factor, loop["duration"]).astype(np.int64)
    launched = " with all the GPU work that it launches," * bool((chosen & (loop["role"] != Role.HOST)).any())
    launched *= bool((chosen & (loop["role"] == Role.HOST)).any())
    effect = f"takes {factor:g} times as long" if factor else "takes no time"
    return loop.change(duration=duration), [f"“{name}”{',' * bool(launched)}{launched} {effect}."]


def parse_scale(change: str) -> tuple[str, float]:
    name, _, text = change.removeprefix(SCALE).rpartition("=")
    try:
        factor = float(text)
    except ValueError:
        factor = math.nan
    if not name.strip() or not 0 <= factor <= LARGEST_FACTOR:
        raise InputError(
            f"{change!r} is no scale. Write {SCALE}NAME=FACTOR, where the factor multiplies the time and is "
            f"from 0 to {LARGEST_FACTOR:,}: {SCALE}aten::mm=0.5 halves it."
        )
    return name.strip(), factor


_FIXED: dict[str, Callable[[Loop], Changed]] = {
    NO_SYNC: _drop_syncs,
    OVERLAP_COPIES: _overlap_copies,
    CUDA_GRAPH: capture_graph,
}
