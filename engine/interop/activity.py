"""What any profiler saw, and how that becomes a trace's tables, with GPU work under what launched it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from engine.profile.checks import LARGEST
from engine.profile.nesting import find_enclosing
from engine.profile.run import table
from engine.profile.trace_profile import (
    CALL_COLUMNS,
    KERNEL_COLUMNS,
    LAUNCH_COLUMNS,
    OPERATOR,
    SAMPLE_COLUMNS,
    TRACE_COLUMNS,
)

LONGEST_NAME, LONGEST_FULL_NAME = 500, 20_000
SYNC_COLUMNS = {
    **dict.fromkeys(("process", "correlation"), "int64"),
    **dict.fromkeys(("stream", "event_stream", "event_correlation"), "Int64"),
}
_AUTOGRAD_THREAD = "pt_autograd"
_TIMES = ["start_ns", "end_ns"]
_CORRELATION = ["process", "correlation"]


@dataclass(frozen=True, kw_only=True)
class Activity:
    """Each table has `process`, and the first three `start_ns` and `end_ns`. A `thread` is unique in all."""

    ranges: pd.DataFrame
    """thread, kind, stage, domain, batch."""
    calls: pd.DataFrame
    """To CUDA: thread, name, and the `correlation` that its process gave it and the work that it launched."""
    work: pd.DataFrame
    """device, stream, kind, stage, kernel (a position in `kernels`), correlation, bytes, blocks, pageable."""
    kernels: list[str]
    thread_names: dict[int, str]
    syncs: pd.DataFrame = field(default_factory=lambda: table(SYNC_COLUMNS))
    """For a call that waits: the stream concerned, and the stream and call that recorded any event."""
    samples: pd.DataFrame = field(default_factory=lambda: table(SAMPLE_COLUMNS))
    process_names: dict[int, str] = field(default_factory=dict)


def build_tables(activity: Activity) -> dict[str, Any]:
    """The tables of a `TraceProfile`, by name."""
    ranges = activity.ranges.sort_values(_TIMES, ascending=[True, False], kind="stable", ignore_index=True)
    work = activity.work.sort_values("start_ns", kind="stable", ignore_index=True)
    calls = activity.calls.sort_values("start_ns", kind="stable", ignore_index=True)
    work.index += len(ranges)
    calls.index += len(ranges) + len(work)
    timed = pd.concat([part[_TIMES] for part in (ranges, work, calls)])
    origin = int(timed["start_ns"][: len(ranges) + len(work)].min())
    if (timed["end_ns"] < timed["start_ns"]).any() or int(timed["end_ns"].max()) - origin > LARGEST:
        raise ValueError("it holds impossible times")

    # A CUDA graph's kernels all bear the correlation of its launch.
    work["call"] = _find_calls(calls, work, "correlation")
    parent, by_time = _find_parents(ranges, calls, work, activity.thread_names)
    lanes = _Lanes(activity, ranges, calls, work)
    ranges = ranges.assign(
        lane=lanes.of_threads(ranges), parent=parent[ranges.index], by_time=by_time[ranges.index]
    )
    launch = work["call"].fillna(-1)
    work = work.assign(
        lane=lanes.of_streams(work),
        domain="",
        parent=parent.reindex(launch).array,
        by_time=by_time.reindex(launch, fill_value=False).array,
    )
    work["batch"] = ranges["batch"].reindex(work["parent"].fillna(-1)).array
    spans = pd.concat([part[[name for name in TRACE_COLUMNS if name in part]] for part in (ranges, work)])
    calls = calls.assign(
        lane=lanes.of_threads(calls), parent=parent[calls.index], **_name_waits(activity, calls, work)
    )
    first_call = len(spans)

    def finish(frame: pd.DataFrame, columns: dict[str, str], **others: Any) -> pd.DataFrame:
        others |= {name: frame[name] - origin for name in (*_TIMES, "time_ns") if name in columns}
        others |= {"process": frame["process"].map(lanes.numbers)} if "process" in columns else {}
        return frame.assign(**others)[list(columns)].astype(columns).reset_index(drop=True)

    samples = activity.samples[activity.samples["process"].isin(lanes.numbers)]
    return {
        "spans": finish(spans, TRACE_COLUMNS, span=spans.index),
        "kernels": table(KERNEL_COLUMNS, enumerate(activity.kernels)),
        "calls": finish(
            calls, CALL_COLUMNS, call=calls.index - first_call, event_call=calls["event_call"] - first_call
        ),
        "launches": finish(work, LAUNCH_COLUMNS, span=work.index, call=work["call"] - first_call),
        "samples": finish(samples.sort_values("time_ns", kind="stable"), SAMPLE_COLUMNS),
    }


def list_warnings(tables: dict[str, Any]) -> list[str]:
    spans, kernels = tables["spans"], tables["kernels"]
    counts = {
        "CUDA graphs traced as a whole: {:,}. To see their kernels, capture with --cuda-graph-trace=node.": (
            spans["kind"] == "graph"
        ),
        f"Spans whose names were cut to {LONGEST_NAME} characters: {{:,}}.": (
            (spans["stage"].str.len() >= LONGEST_NAME) & spans["kernel"].isna()
        ),
        f"Kernels whose full names were cut to {LONGEST_FULL_NAME:,} characters: {{:,}}.": (
            kernels["name"].str.len() >= LONGEST_FULL_NAME
        ),
    }
    return [words.format(found.sum()) for words, found in counts.items() if found.any()]


class _Lanes:
    """Names threads and streams, with no number that the machine gave to a thread or a process."""

    def __init__(
        self, activity: Activity, ranges: pd.DataFrame, calls: pd.DataFrame, work: pd.DataFrame
    ) -> None:
        processes = sorted(
            {*ranges["process"].unique(), *calls["process"].unique(), *work["process"].unique()}
        )
        self.numbers = {process: number for number, process in enumerate(processes)}
        self._prefixes = {
            process: f"{activity.process_names.get(process, f'process {number}')}: " * (len(processes) > 1)
            for process, number in self.numbers.items()
        }
        # Those with ranges are numbered first, since only they are drawn.
        parts = [
            part[["process", "thread"]].drop_duplicates().sort_values("thread") for part in (ranges, calls)
        ]
        threads = pd.concat(parts).drop_duplicates("thread")
        self._threads = {}
        for (process, thread), number in zip(
            threads.to_numpy(), threads.groupby("process").cumcount(), strict=True
        ):
            name = activity.thread_names.get(thread)
            self._threads[thread] = f"{self._prefixes[process]}thread {number}" + f" ({name})" * bool(name)

    def of_threads(self, rows: pd.DataFrame) -> pd.Series:
        return rows["thread"].map(self._threads).astype("str")

    def of_streams(self, rows: pd.DataFrame) -> pd.Series:
        prefix = rows["process"].map(self._prefixes).astype("str")
        return prefix + "GPU " + rows["device"].astype("str") + ", stream " + rows["stream"].astype("str")


def _find_calls(calls: pd.DataFrame, rows: pd.DataFrame, column: str) -> pd.Series:
    """The label of the call with each row's correlation."""
    known = calls[_CORRELATION].dropna().drop_duplicates().astype("int64")
    wanted = pd.MultiIndex.from_arrays([rows["process"], rows[column].fillna(-1).astype("int64")])
    found = pd.MultiIndex.from_frame(known).get_indexer(wanted)
    return pd.Series(np.append(known.index, -1)[found], rows.index, "Int64").where(found >= 0)


def _name_waits(activity: Activity, calls: pd.DataFrame, work: pd.DataFrame) -> dict[str, Any]:
    """The calls' `stream`, `event_stream` and `event_call`. A stream that did no work is left unnamed."""
    syncs = activity.syncs.assign(
        call=_find_calls(calls, activity.syncs, "correlation"),
        event_call=_find_calls(calls, activity.syncs, "event_correlation"),
    )
    syncs = syncs.dropna(subset="call").drop_duplicates("call")
    streams = (
        work[["process", "stream", "lane"]].drop_duplicates(["process", "stream"]).astype({"stream": "Int64"})
    )
    found = {"event_call": syncs["event_call"].array}
    for column in ("stream", "event_stream"):
        wanted = syncs[["process", column]].rename(columns={column: "stream"})
        found[column] = wanted.merge(streams, "left", ["process", "stream"])["lane"].array
    named = pd.DataFrame(found, syncs["call"].astype("int64").array).reindex(calls.index)
    return dict(named.fillna({"stream": "", "event_stream": ""}).items())


def _find_parents(
    ranges: pd.DataFrame, calls: pd.DataFrame, work: pd.DataFrame, names: dict[int, str]
) -> tuple[pd.Series, pd.Series]:
    """For ranges and calls: the parent, and whether that is on another thread."""
    moments = calls.assign(end_ns=calls["start_ns"])
    parent = find_enclosing(ranges, moments, "thread").sort_index()

    # `backward()` waits while autograd's thread launches, outside the caller's ranges. A thread that has
    # ranges of its own, and launches between them, is working for no one else.
    backward = ranges["thread"][(ranges["domain"] == OPERATOR) & ranges["stage"].str.startswith("autograd::")]
    marked = ranges["thread"][(ranges["domain"] != OPERATOR) & parent[ranges.index].isna()]
    autograd = {thread for thread, name in names.items() if name.startswith(_AUTOGRAD_THREAD)}
    autograd |= set(backward.unique()) - set(marked.unique())
    callers = ranges[~ranges["thread"].isin(autograd)]
    everything = pd.concat([part[["process", "thread", *_TIMES]] for part in (ranges, moments)])
    orphans = everything[parent.isna() & ~everything["thread"].isin(callers["thread"].unique())]
    # A loader's range may be open at the same moment, so threads that launch kernels are preferred.
    launchers = calls["thread"].reindex(work["call"][work["kind"] != "copy"].dropna()).unique()
    computes = callers["thread"].isin(launchers)
    callers = callers[computes | ~computes.groupby(callers["process"]).transform("any")]
    by_time = pd.Series(False, parent.index)
    if len(orphans):
        guessed = find_enclosing(callers, orphans, "process").reindex(orphans.index).dropna()
        guessed = guessed[guessed < guessed.index]
        parent.loc[guessed.index], by_time.loc[guessed.index] = guessed, True
    return parent, by_time
