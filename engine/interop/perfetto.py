"""Chrome's trace JSON, which Perfetto and chrome://tracing open."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine.interop.timelines import Timeline, timelines
from engine.profile.profile import AnyProfile
from engine.profile.run import COUNTERS

Event = dict[str, Any]


def write_perfetto(profile: AnyProfile, path: Path) -> None:
    trace = {
        "displayTimeUnit": "ns",
        "otherData": {"command": profile.command, "created": profile.created},
        "traceEvents": list(_events(timelines(profile))),
    }
    # Perfetto garbles \u escapes, so the text goes out as UTF-8.
    path.write_text(json.dumps(trace, ensure_ascii=False), encoding="utf-8", errors="replace")


def _events(runs: list[Timeline]) -> Iterator[Event]:
    threads = itertools.count(len(runs) + 1)
    for process, run in enumerate(runs, start=1):
        yield from _naming("process", run.title, process, {"pid": process})
        details = [key for key in ("batch", "batches", "rows", "bytes") if key in run.columns]
        for lane, spans in run.lanes().items():
            ids = {"pid": process, "tid": next(threads)}
            yield from _naming("thread", lane, ids["tid"], ids)
            for span in spans.to_dict("records"):
                yield {
                    "ph": "X",
                    "name": span["stage"],
                    "cat": span.get("kind", "stage"),
                    **ids,
                    "ts": _microseconds(span["start_ns"]),
                    "dur": _microseconds(span["end_ns"] - span["start_ns"]),
                    "args": {key: span[key] for key in details if span[key] is not None},
                }
        yield from _counters(run, process)


def _microseconds(ns: int) -> float:
    """Perfetto truncates to nanoseconds. A span that so began early would overlap another, and be dropped."""
    value = ns / 1e3
    return value if int(value * 1e3) == ns else math.nextafter(value, math.inf)


def _naming(kind: str, name: str, position: int, ids: dict[str, int]) -> Iterator[Event]:
    yield {"ph": "M", "name": f"{kind}_name", **ids, "args": {"name": name}}
    yield {"ph": "M", "name": f"{kind}_sort_index", **ids, "args": {"sort_index": position}}


def _counters(run: Timeline, process: int) -> Iterator[Event]:
    if run.counters is None:
        return
    whose = ", worker 0" * (run.spans["worker"].nunique() > 1)
    for seconds, name, value in run.counters.dropna().itertuples(index=False):
        title, unit = COUNTERS.get(name, (name, "value"))
        yield {"ph": "C", "name": title + whose, "pid": process, "ts": seconds * 1e6, "args": {unit: value}}
