"""The places at which a program's host waits for its GPU, and why."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE, Wait
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.work import Role
from engine.analysis.workloads import listed
from engine.util.words import pluralise

READ, UPLOAD, INHERENT = "read", "upload", "inherent"
"""The program asks for a value, or for the wait itself; it sends a tensor; or an operator needs a size."""

_READING = (
    "aten::item",
    "aten::is_nonzero",
    "aten::_local_scalar_dense",
    "aten::to",
    "aten::_to_copy",
    "aten::copy_",
)
_RETURNING_NS = 150_000
"""A recording notes a sync's line as soon as its operator has returned."""
_listed: WeakKeyDictionary[Loop, pd.DataFrame] = WeakKeyDictionary()


def list_syncs(loop: Loop) -> pd.DataFrame:
    """A row for each wait, under its label in `loop.waits`.

    It has: waiting, inferred, step; purpose; operator, or CUDA's call where there is none; source, where
    known; and words, which name the last two.
    """
    if loop not in _listed:  # an explanation asks many times
        _listed[loop] = _find_syncs(loop)
    return _listed[loop]


def _find_syncs(loop: Loop) -> pd.DataFrame:
    program, syncs = loop.program, loop.waits[loop.waits["kinds"] == Wait.SYNC]
    ranges, work, calls = program.ranges, program.work, program.trace.calls
    parts = loop.parts.iloc[syncs["waiting"]].set_axis(syncs.index)
    operator, call = ranges.operator[parts["span"]], parts["call"].to_numpy()
    names = np.array(ranges.names, object)[ranges.name[operator]]
    names = np.where(operator == NONE, calls["name"].reindex(call, fill_value="a sync"), names)

    began = np.append(calls["start_ns"], 0)[call]
    sent = np.full(len(syncs), NONE)
    for process, own in parts.groupby("process").indices.items():
        sent[own] = work.last_by(process, work.issued, began[own])
    sends = np.append(work.role == Role.UPLOAD, False)[sent]
    sends &= ranges.operator[np.append(work.span, NONE)[sent]] == operator
    reads = np.isin(names, _READING) | (
        (operator == NONE) & pd.Series(names, dtype="str").str.contains("Sync|Memcpy")
    )
    purpose = np.select([sends, reads], [UPLOAD, READ], INHERENT)

    found = parts[["process", "step"]].assign(
        operator=names, at=np.where(operator == NONE, -1 - call, operator)
    )
    found = found.assign(purpose=purpose, source=_find_sources(loop, found, operator, call))
    words = found["operator"].astype("str") + (" at " + found["source"]).where(found["source"] != "", "")
    return found.assign(words=words, waiting=syncs["waiting"], inferred=syncs["inferred"]).drop(columns="at")


def _find_sources(loop: Loop, syncs: pd.DataFrame, operator: np.ndarray, call: np.ndarray) -> pd.Series:
    """A sample may miss a short sync, so all steps vote on the line of, say, the second `.item()`."""
    trace, sources = loop.program.trace, pd.Series(None, syncs.index, "str")
    start, end = (
        np.where(
            operator == NONE, np.append(trace.calls[name], 0)[call], np.append(trace.spans[name], 0)[operator]
        )
        for name in ("start_ns", "end_ns")
    )
    for process, samples in trace.samples[trace.samples["source"] != ""].groupby("process"):
        first = np.searchsorted(samples["time_ns"], start).clip(max=len(samples) - 1)
        time = samples["time_ns"].to_numpy()[first]
        seen = (syncs["process"] == process) & (time >= start) & (time <= end + _RETURNING_NS)
        sources[seen] = samples["source"].to_numpy()[first[seen]]
    place = syncs["at"].abs().groupby([syncs["process"], syncs["step"], syncs["operator"]]).rank("dense")
    votes = sources.groupby([syncs["process"], syncs["operator"], place])
    return votes.transform(lambda own: own.mode().get(0, "")).astype("str")


def name_syncs(words: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(words))
    rest = [pluralise(len(distinct) - most, "other place")] * (len(distinct) > most)
    return listed([*distinct[:most], *rest])
