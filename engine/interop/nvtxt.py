"""NVTXT, the text form of NVTX ranges that Nsight Systems imports."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from engine.instrument.colours import argb, span_colour
from engine.interop.timelines import Timeline, timelines
from engine.profile.profile import AnyProfile

# NVTXT has no escapes, so what would end a string early gives way to a look-alike.
_LOOK_ALIKES = str.maketrans({'"': "”", "\\": "⧵"})


def write_nvtxt(profile: AnyProfile, path: Path) -> None:
    path.write_text("\n".join(_lines(timelines(profile))) + "\n", encoding="utf-8", newline="\n")


def _lines(runs: list[Timeline]) -> Iterator[str]:
    graphs = ", ".join(dict.fromkeys(run.graph or run.label for run in runs))
    yield f"SetFileDisplayName, {_quote(f'dgnn: {graphs}')}"
    yield "TimeBase = Manual"
    yield "@RangePush, Time, ProcessId, ThreadId, Color, Message"
    yield "@RangePop, Time, ProcessId, ThreadId"
    threads = itertools.count(len(runs) + 1)
    for process, run in enumerate(runs, start=1):
        # Thread names must be unique in the file; the number keeps them so whatever quoting does to a label.
        name = f"{process}. {run.label}"
        yield f"NameProcess, {process}, {_quote(f'{process}. {run.title}')}"
        for lane, spans in run.lanes().items():
            ids = f"{process}, {next(threads)}"
            yield f"NameOsThread, {ids}, {_quote(f'{name}: {lane}')}"
            yield from _ranges(spans, ids)


def _ranges(spans: pd.DataFrame, ids: str) -> Iterator[str]:
    now = 0
    pushed: list[tuple[int, int]] = []  # each open range's start as written, and its true end
    for span in itertools.chain(spans.itertuples(), [None]):
        while pushed and (span is None or pushed[-1][1] <= span.start_ns):
            start, end = pushed.pop()
            # The converter loses a range of no length, so that gets 1 ns, taken from the next if they touch.
            now = max(now, end, start + 1)
            yield f"RangePop, {now}, {ids}"
        if span is not None:
            now = max(now, span.start_ns)
            pushed.append((now, span.end_ns))
            colour = argb(span_colour(span.stage))
            yield f"RangePush, {now}, {ids}, 0x{colour:08X}, {_quote(_message(span))}"


def _message(span: Any) -> str:
    """The converter drops payloads, so the batch and the bytes travel in the name."""
    parts = [span.stage]
    if span.batch is not pd.NA:
        last = span.batch + (span.batches - 1)
        parts.append(f"batch {span.batch}" if span.batches == 1 else f"batches {span.batch}-{last}")
    if span.bytes is not pd.NA and span.bytes:
        parts.append(f"{span.bytes} bytes")
    return ", ".join(parts)


def _quote(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return f'"{printable.translate(_LOOK_ALIKES)}"'
