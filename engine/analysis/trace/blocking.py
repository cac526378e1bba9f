"""When a host's thread stood still, and for what. A profiler records only that a call took long."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE, Wait
from engine.analysis.trace.work import Role, Work

CLOCK_SLACK_NS = 50_000
"""A GPU's clock and the host's agree only so well."""
BLOCK_COLUMNS = ["since", "until", "awaited", "kind", "inferred"]

_API = "(?:cuda|cu|hip)"
_STAGED_BYTES = 2**16  # CUDA takes a smaller upload into a buffer, and returns
_FULL_QUEUE = 500  # it holds about a thousand operations
_PLAIN_CALL_NS, _SLOW_CALL_NS = 10_000, 50_000
_WAKING_NS = 1_000_000


def find_blocks(process: int, calls: pd.DataFrame, work: Work) -> pd.DataFrame:
    """A row for each piece of `work` that one of these calls waited for, or would have had to.

    The thread stood still from `since` to `until`, which are equal if the work was done already.
    """
    lengths = (calls["end_ns"] - calls["start_ns"])[calls.index.isin(work.call)]
    plain_ns = int(quick.median()) if len(quick := lengths[lengths <= _SLOW_CALL_NS]) else _PLAIN_CALL_NS
    found = [pd.DataFrame(columns=["call", "awaited", "kind", "inferred"])]
    if work.streams(process):
        found += [*_syncs(process, calls, work), _blocking_copies(calls, work)]
        found.append(_full_queue(process, calls.drop(pd.concat(found)["call"]), work, plain_ns))
    waits = pd.concat(found).astype(
        {"call": "int64", "awaited": "int64", "kind": "int64", "inferred": "bool"}
    )
    start, end = (calls[name][waits["call"]].to_numpy() for name in ("start_ns", "end_ns"))
    done = pd.Series(work.end[waits["awaited"]]).groupby(waits["call"].to_numpy()).transform("max").to_numpy()
    done = np.where(waits["kind"] == Wait.BUFFER, end - plain_ns, done)
    # A nanosecond of the call comes first, for any work that it launches to follow.
    since = start + 1
    return waits.assign(since=since, until=np.clip(done, since, np.maximum(since, end - 1)))[BLOCK_COLUMNS]


def _syncs(process: int, calls: pd.DataFrame, work: Work) -> Iterator[pd.DataFrame]:
    syncs = calls[calls["name"].str.fullmatch(f"{_API}(?:(?:Stream|Device|Ctx|Event)Synchronize\\w*|Free)")]
    start, end = syncs["start_ns"].to_numpy(), syncs["end_ns"].to_numpy()
    on_stream, on_event = (syncs["name"].str.contains(word).to_numpy() for word in ("Stream", "Event"))
    recorded = calls["start_ns"].reindex(syncs["event_call"].fillna(NONE)).to_numpy(np.int64, na_value=0)
    # Where the profiler does not name the stream, it is that of the last launch, as for `.item()`.
    usual = np.append(work.lane, NONE)[work.last_by(process, work.issued, start)]
    settled = np.zeros(len(syncs), bool)
    for lane in work.streams(process):
        name = work.lanes[lane][1]
        named = np.where(on_event, syncs["event_stream"] == name, on_stream & (syncs["stream"] == name))
        guessed = on_stream & (syncs["stream"] == "").to_numpy() & (usual == lane)
        awaited = work.last_issued(lane, np.where(on_event, recorded, start))
        fits = (awaited != NONE) & (work.end[awaited] <= end + CLOCK_SLACK_NS)
        kept = fits & (named | guessed | ~(on_stream | on_event))
        settled |= kept | named
        yield _waits(syncs.index[kept], awaited[kept], Wait.SYNC, guessed[kept])
    # Failing that, a sync waited for whatever ended last while it lasted.
    awaited = work.last_by(process, work.end, end)
    kept = ~settled & (awaited != NONE) & (work.end[awaited] > start) & (work.issued[awaited] < start)
    yield _waits(syncs.index[kept], awaited[kept], Wait.SYNC, True)


def _blocking_copies(calls: pd.DataFrame, work: Work) -> pd.DataFrame:
    """Even an asynchronous copy holds up its caller, unless the host's memory is pinned."""
    copies = np.flatnonzero(
        np.isin(work.role, (Role.UPLOAD, Role.DOWNLOAD)) & np.isin(work.call, calls.index)
    )
    theirs = calls.loc[work.call[copies]]
    is_plain = theirs["name"].str.fullmatch(f"{_API}Memcpy(?!.*Async)\\w*").to_numpy()
    is_slow = (work.role[copies] == Role.DOWNLOAD) | (work.bytes[copies] > _STAGED_BYTES)
    is_copy = theirs["name"].str.contains("Memcpy").to_numpy()
    began = work.start[copies] < theirs["end_ns"].to_numpy() + CLOCK_SLACK_NS
    kept = copies[(is_plain | (is_copy & work.pageable[copies] & is_slow)) & began]
    return _waits(work.call[kept], kept, Wait.SYNC, False)


def _full_queue(process: int, calls: pd.DataFrame, work: Work, plain_ns: int) -> pd.DataFrame:
    """A launch returns only when there is room for it, which would look like the host's own slowness."""
    slow = calls[(calls["end_ns"] - calls["start_ns"] > _SLOW_CALL_NS) & calls.index.isin(work.call)]
    own, start = (work.process == process) & work.on_gpu, slow["start_ns"].to_numpy()
    queued = np.searchsorted(np.sort(work.issued[own]), start) - np.searchsorted(
        np.sort(work.end[own]), start
    )
    awaited = work.last_by(process, work.end, slow["end_ns"].to_numpy() - plain_ns)
    kept = (queued >= _FULL_QUEUE) & (awaited != NONE) & (work.issued[awaited] < start)
    return _waits(slow.index[kept], awaited[kept], Wait.BUFFER, True)


def find_joins(process: int, edges: np.ndarray, is_computing: np.ndarray, work: Work) -> pd.DataFrame:
    """Waits for Gloo, which leave no record: the thread did nothing until just after a collective ended.

    `edges` cut the thread's time into stretches, and `is_computing` says which lie in an operator.
    """
    own = np.flatnonzero((work.process == process) & ~work.on_gpu)
    own = own[(work.end[own] > edges[0]) & (work.end[own] < edges[-1])]
    stretch = np.searchsorted(edges, work.end[own], "right") - 1
    kept = ~is_computing[stretch] & (edges[stretch + 1] - work.end[own] < _WAKING_NS)
    own, stretch = own[kept], stretch[kept]
    since = np.maximum(edges[stretch], work.issued[own] + 1)
    until = np.maximum(since, work.end[own])
    return pd.DataFrame(
        {"since": since, "until": until, "awaited": own, "kind": Wait.EVENT, "inferred": True}
    )


def _waits(call: pd.Index | np.ndarray, awaited: np.ndarray, kind: Wait, inferred: object) -> pd.DataFrame:
    return pd.DataFrame(
        {"call": np.asarray(call), "awaited": awaited, "kind": int(kind), "inferred": inferred}
    )
