"""A trace's time by range, lane and kernel, over its whole length."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.instrument.ranges import DOMAIN
from engine.profile.nesting import merge_overlaps, nearest_marked
from engine.profile.trace_profile import (
    DEVICE_RANGE,
    HOST_KINDS,
    OPERATOR,
    STEP_MARK,
    WORK_KINDS,
    TraceProfile,
)
from engine.util.words import fine_percent

NO_RANGE = "(no range)"
_TIMES = ["start_ns", "end_ns"]
_FEWEST_NUMBERED, _MOSTLY, _WORTH_SAYING = 3, 0.8, 0.01


@dataclass(frozen=True, eq=False)
class TraceSummary:
    end_ms: float
    """From the start of the first span to the end of the last."""
    wall_ms: float
    """The same, or the length of a recording's whole block."""
    ranges: pd.DataFrame
    """range, calls, host_ms, own_ms (outside the ranges within it), and gpu_ms: all the work launched inside
    it, or for a recording the stream's time from its start to its end. The most `own_ms` comes first.
    The row `NO_RANGE`, which has no calls, is the time outside them all."""
    lanes: pd.DataFrame
    """lane, busy_ms (with a span open), idle_ms, busy_share."""
    gpu_busy: dict[int, float]
    """For each GPU whose work was traced, the share of `wall_ms` in which it ran any."""
    kernels: pd.DataFrame
    """range (the innermost), kernel, full_name, calls, gpu_ms: copies and memsets too, the longest first."""
    sentences: list[str]
    """The above in plain words. They hold users' names, unescaped."""
    labels: pd.Series
    """For each span, the row of `ranges` that it is, or that it was launched under."""


def summarise(profile: TraceProfile) -> TraceSummary:
    spans = profile.spans.assign(ms=(profile.spans["end_ns"] - profile.spans["start_ns"]) / 1e6)
    end_ms = float(spans["end_ns"].max() - spans["start_ns"].min()) / 1e6 if len(spans) else 0.0
    wall_ms = max(end_ms, (profile.recorded_ns or 0) / 1e6)
    spans = _set_operators_aside(spans)
    spans["range"] = label_ranges(spans)
    work = spans[spans["kind"].isin(WORK_KINDS)]
    busy = _covered_ms(spans, "lane").reindex(profile.lanes())
    lanes = pd.DataFrame({"busy_ms": busy, "idle_ms": wall_ms - busy, "busy_share": busy / wall_ms})
    shares = (_covered_ms(work, "device") / wall_ms).dropna()
    gpu_busy = {int(gpu): float(share) for gpu, share in shares.items()}

    kernels = work.groupby(["range", "stage", "kernel"], dropna=False)["ms"].agg(calls="size", gpu_ms="sum")
    kernels = kernels.reset_index().sort_values("gpu_ms", ascending=False, ignore_index=True)
    kernels.insert(2, "full_name", _full_names(profile, kernels))
    kernels = kernels.drop(columns="kernel").rename(columns={"stage": "kernel"})
    ranges = _ranges(spans, profile.recorded_ns)
    sentences = _sentences(spans, work, ranges, gpu_busy, kernels)
    return TraceSummary(
        end_ms, wall_ms, ranges, lanes.reset_index(names="lane"), gpu_busy, kernels, sentences, spans["range"]
    )


def totals(profile: TraceProfile) -> pd.DataFrame:
    """kind, domain, name, calls and total_ns, counted as `nsys stats` does. A kernel has its full name."""
    spans = profile.spans.assign(ns=profile.spans["end_ns"] - profile.spans["start_ns"])
    sums = spans.groupby(["kind", "domain", "stage", "kernel"], dropna=False)["ns"].agg(
        calls="size", total_ns="sum"
    )
    sums = sums.reset_index()
    sums = (
        sums.assign(name=_full_names(profile, sums))
        .groupby(["kind", "domain", "name"])[["calls", "total_ns"]]
        .sum()
    )
    return sums.reset_index().sort_values("total_ns", ascending=False, ignore_index=True)


def _full_names(profile: TraceProfile, rows: pd.DataFrame) -> pd.Series:
    return (
        profile.kernels["name"].reindex(rows["kernel"].fillna(-1)).set_axis(rows.index).fillna(rows["stage"])
    )


def _set_operators_aside(spans: pd.DataFrame) -> pd.DataFrame:
    """They and a recording's marks get a kind of their own, and are no span's parent."""
    is_operator = ((spans["domain"] == OPERATOR) | (spans["stage"] == STEP_MARK)).to_numpy()
    parent = spans["parent"].to_numpy(np.int64, na_value=-1)
    marked = np.append(nearest_marked(parent, ~is_operator), -1)[parent]
    return spans.assign(
        kind=spans["kind"].where(~is_operator, OPERATOR),
        parent=pd.Series(marked, dtype="Int64").where(marked >= 0),
    )


def label_ranges(spans: pd.DataFrame) -> pd.Series:
    """For each span, the range that it is or lies under.

    Names that differ only by a number, and never recur on a lane, are one range: "step #".
    """
    on_host = spans["kind"].isin(HOST_KINDS)
    ranges = spans.loc[on_host, ["stage", "domain", "lane"]]
    plain = ranges["domain"].isin(("", DOMAIN, OPERATOR))
    names = (
        ranges["stage"]
        if plain.all()
        else ranges["stage"].where(plain, ranges["domain"] + ": " + ranges["stage"])
    )
    codes, distinct = pd.factorize(names)
    recurs = pd.DataFrame({"name": codes, "lane": ranges["lane"].array}).duplicated().groupby(codes).any()
    pattern = pd.Series(distinct, dtype="str").str.replace(r"#?[0-9]+", "#", regex=True)
    family = recurs.groupby(pd.factorize(pattern)[0])
    numbered = ~family.transform("any") & (family.transform("size") >= _FEWEST_NUMBERED)
    choices = pd.concat([pattern.where(numbered, pd.Series(distinct)), pd.Series([NO_RANGE])]).astype("str")

    choice = np.full(len(spans) + 1, len(distinct))  # the last is for those with no parent
    choice[ranges.index] = codes
    others = np.flatnonzero(~on_host)
    choice[others] = choice[spans["parent"].to_numpy(np.int64, na_value=-1)[others]]
    return choices.iloc[choice[:-1]].set_axis(spans.index)


def _covered_ms(spans: pd.DataFrame, by: str) -> pd.Series:
    return merge_overlaps(spans, by).groupby(by)["ns"].sum() / 1e6


def _ranges(spans: pd.DataFrame, recorded_ns: int | None) -> pd.DataFrame:
    ranges = spans.loc[spans["kind"].isin(HOST_KINDS), ["range", "ms", "parent", "by_time", *_TIMES]]
    nested = ranges.loc[ranges["parent"].notna() & (ranges["by_time"] == 0), ["parent", *_TIMES]]
    inner = _covered_ms(nested.astype("int64"), "parent").reindex(ranges.index, fill_value=0)
    ranges = ranges[["range", "ms"]].assign(own=(ranges["ms"] - inner).clip(lower=0), gpu=_gpu_ms(spans))
    groups = ranges.groupby("range")
    rows = groups.agg(calls=("ms", "size"), host_ms=("ms", "sum"), own_ms=("own", "sum"))
    rows["gpu_ms"] = groups["gpu"].sum(min_count=1)
    rows = rows.reset_index()
    if outside := _ms_outside_ranges(spans, recorded_ns):
        work = spans[spans["kind"].isin(WORK_KINDS)]
        gpu = work.loc[work["parent"].isna(), "ms"].sum() if len(work) else np.nan
        rows.loc[len(rows)] = [NO_RANGE, 0, outside, outside, gpu]
    return rows.sort_values("own_ms", ascending=False, ignore_index=True)


def _ms_outside_ranges(spans: pd.DataFrame, recorded_ns: int | None) -> float:
    """When no thread of a process had a range open, between its first and last, or throughout a recording.

    It is not counted for each thread, since one that helps now and then would seem to hold the loop back.
    """
    processes = merge_overlaps(spans[spans["kind"].isin(HOST_KINDS)], "process").groupby("process")
    whole = (processes["end_ns"].max() - processes["start_ns"].min()).clip(lower=recorded_ns)
    return float((whole - processes["ns"].sum()).sum()) / 1e6


def _gpu_ms(spans: pd.DataFrame) -> pd.Series:
    """For each range. It is missing where the GPU was not traced, and 0 where it was and did nothing."""
    working = spans["kind"].isin(WORK_KINDS)
    if not working.any():
        timed = spans[spans["kind"] == DEVICE_RANGE].dropna(subset="parent").astype({"parent": "int64"})
        return timed.groupby("parent")["ms"].sum().reindex(spans.index)
    parents = spans["parent"].to_numpy(np.int64, na_value=len(spans))
    sums = np.bincount(parents[working], spans["ms"][working], len(spans) + 1).tolist()
    inner = np.flatnonzero(~working & (parents < len(spans)))[::-1]
    for span, parent in zip(inner.tolist(), parents[inner].tolist(), strict=True):
        sums[parent] += sums[span]
    return pd.Series(sums[:-1])


def _sentences(
    spans: pd.DataFrame,
    work: pd.DataFrame,
    ranges: pd.DataFrame,
    gpu_busy: dict[int, float],
    kernels: pd.DataFrame,
) -> list[str]:
    said = [_on_the_host(ranges)] if ranges["own_ms"].sum() > 0 else []
    if gpu_busy:
        who = "The GPU is" if len(gpu_busy) == 1 else f"The {len(gpu_busy)} GPUs are"
        said.append(f"{who} busy for {_spread(gpu_busy.values())} of the trace{_in_the_loop(spans, work)}.")
    if (by_range := kernels.groupby("range")["gpu_ms"].sum()).sum() > 0:
        name = by_range.idxmax()
        where = "outside every range" if name == NO_RANGE else f"in “{name}”"
        longest = kernels[kernels["range"] == name].iloc[0]["kernel"]
        share = _percent(by_range.max() / by_range.sum())
        said.append(f"The largest part of the GPU's work, {share}, is launched {where}, led by “{longest}”.")
    if guessed := int(work["by_time"].sum()):
        said.append(
            f"{guessed:,} of {len(work):,} GPU operations came from a thread with no range of its own, such "
            "as autograd's. They are placed by time, under the range that their process had open."
        )
    if (spans["kind"] == DEVICE_RANGE).any():
        said.append(
            "A stage's GPU time runs from when its stream reached its start until it reached its end, gaps "
            "included. How busy the GPU was, and with which kernels, takes a trace from Nsight Systems."
        )
    return said


def _on_the_host(ranges: pd.DataFrame) -> str:
    shares, outside = ranges["own_ms"] / ranges["own_ms"].sum(), ranges["calls"] == 0
    name, share = ranges["range"][~outside].iloc[0], _percent(shares[~outside].iloc[0])
    unmarked = shares[outside].sum()
    if outside.iloc[0]:
        return (
            f"On the host, the time outside every range is the largest part: {_percent(unmarked)}. "
            "Put a range around what runs there, such as loading data. "
            f"The longest range, “{name}”, has {share}."
        )
    rest = f" Another {_percent(unmarked)} is outside every range." * bool(unmarked >= _WORTH_SAYING)
    return f"On the host, “{name}” takes the most: {share} of the time.{rest}"


def _in_the_loop(spans: pd.DataFrame, work: pd.DataFrame) -> str:
    """A long set-up before the first range would make any GPU look idle."""
    marked = spans.loc[spans["kind"].isin(HOST_KINDS) | spans["parent"].notna(), _TIMES]
    first, last = marked["start_ns"].min(), marked["end_ns"].max()
    if not 0 < last - first < _MOSTLY * spans["end_ns"].max():
        return ""
    within = work[["device"]].join(work[_TIMES].clip(first, last))
    ms = (last - first) / 1e6
    shares = list(_covered_ms(within, "device") / ms)
    return f", and for {_spread(shares)} of the {ms:,.1f} ms from the first range to the last"


def _spread(shares: Collection[float]) -> str:
    low, high = _percent(min(shares)), _percent(max(shares))
    return low if low == high else f"{low} to {high}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else fine_percent(share)
