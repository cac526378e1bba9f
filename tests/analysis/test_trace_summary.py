import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.analysis.trace.summary import summarise
from engine.profile.nesting import find_enclosing, merge_overlaps
from engine.report.trace_window import MAX_ROWS_A_LANE, cut_trace, default_window, overview
from tests.traces import loop_with_a_slow_loader, made_up_trace

MS = 10**6


def kernel(name, start, end, parent, lane="stream 1"):
    return name, start * MS, end * MS, {"kind": "kernel", "lane": lane, "device": 0, "parent": parent}


def test_a_summary_counts_no_time_twice():
    summary = summarise(
        made_up_trace(
            ("step", 0, 10 * MS),
            ("forward", 1 * MS, 8 * MS, {"parent": 0}),
            ("log", 10 * MS, 11 * MS),
            kernel("gemm", 2, 6, 1),
            kernel("add", 5, 7, 0, "stream 2"),
            kernel("add", 11, 12, None),
        )
    )
    assert summary.ranges.to_numpy().tolist() == [
        ["forward", 1, 7, 7, 4],
        ["step", 1, 10, 3, 6],
        ["log", 1, 1, 1, 0],
    ]
    assert summary.lanes[["busy_ms", "idle_ms"]].to_numpy().tolist() == [[11, 1], [5, 7], [2, 10]]
    assert (summary.wall_ms, summary.gpu_busy) == (12, {0: 0.5})
    assert list(summary.kernels["range"]) == ["forward", "step", "(no range)"]
    assert "“forward” takes the most: 64%" in summary.sentences[0]


def test_time_outside_every_range_counts():
    summary = summarise(loop_with_a_slow_loader())
    assert summary.ranges[["range", "calls", "own_ms"]].to_numpy().tolist() == [
        ["(no range)", 0, 837],
        ["forward", 10, 50],
        ["backward", 10, 20],
    ]
    assert "outside every range is the largest part: 92%" in summary.sentences[0]
    assert "“forward”, has 5.5%" in summary.sentences[0]


def test_only_a_process_with_no_range_open_is_outside_them():
    logs = [("log", at * MS, (at + 1) * MS, {"lane": "logger"}) for at in (0, 9)]
    other = [("step", at * MS, (at + 3) * MS, {"lane": "other", "process": 1}) for at in (20, 25)]
    summary = summarise(made_up_trace(("step", 0, 10 * MS), *logs, *other, kernel("k", 23, 24, None)))
    assert summary.ranges.set_index("range").loc["(no range)", ["own_ms", "gpu_ms"]].tolist() == [2, 1]
    assert "“step” takes the most: 80% of the time. Another 10% is outside" in summary.sentences[0]


def test_a_long_set_up_does_not_hide_a_busy_gpu():
    summary = summarise(
        made_up_trace(("step", 90 * MS, 100 * MS), kernel("init", 0, 1, None), kernel("k", 91, 100, 0))
    )
    assert "busy for 10% of the trace, and for 90% of the 10.0 ms" in summary.sentences[1]


def test_a_recording_has_stream_times_but_no_busy_share():
    device = {"kind": "device", "lane": "stream", "device": 0, "parent": 0}
    summary = summarise(made_up_trace(("a", 0, 2 * MS), ("b", 2 * MS, 3 * MS), ("a", MS, 6 * MS, device)))
    assert list(summary.ranges["gpu_ms"].fillna(-1)) == [5, -1] and summary.gpu_busy == {}


def test_only_numbers_that_never_recur_are_folded():
    names = [name for i in range(3) for name in (f"step {i}", "layer 1", "layer 2", "layer 3")]
    summary = summarise(made_up_trace(*[(name, i, i + 1) for i, name in enumerate(names)]))
    assert sorted(summary.ranges["range"]) == ["layer 1", "layer 2", "layer 3", "step #"]


@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 12), st.integers(0, 8)), min_size=1, unique=True))
def test_nesting_agrees_with_plain_search(rows):
    spans = pd.DataFrame(
        [(lane, at, at + ns) for lane, at, ns in rows], columns=["lane", "start_ns", "end_ns"]
    )
    found = find_enclosing(spans, spans[:0], "lane").fillna(-1)
    for number, lane, start, end in spans.itertuples():
        around = [
            (at, -ns, other)
            for other, (where, at, ns) in enumerate(rows)
            if other != number and where == lane and at <= start and end <= at + ns
        ]
        assert found[number] == max(around, default=[-1])[-1]
    assert merge_overlaps(spans, "lane")["ns"].sum() == len(
        {(lane, at + i) for lane, at, ns in rows for i in range(ns)}
    )


def test_a_crowded_window_is_shortened_and_not_thinned():
    profile = made_up_trace(*[("a", i * MS, i * MS + MS // 2) for i in range(400)])
    window = cut_trace(profile, ["main"], 10, 300, max_spans=20)
    assert (list(window.panels[0].spans["span"]), window.width_ms, window.shortened) == (
        list(range(10, 30)),
        20,
        True,
    )
    assert 100 < cut_trace(profile, ["main"], *default_window(profile)).drawn_spans < 200
    assert overview(profile).loc["main"].mean() == pytest.approx(200 / 399.5)


def test_overlapping_spans_get_rows_of_their_own():
    window = cut_trace(made_up_trace(("a", 0, 9), ("b", 1, 3), ("c", 5, 12), ("d", 12, 13)), ["main"], 0, 1)
    assert list(window.panels[0].spans["row"]) == [0, 1, 2, 0]
    window = cut_trace(made_up_trace(*[("a", i, 99 - i) for i in range(20)]), ["main"], 0, 1)
    assert (window.drawn_spans, window.too_deep) == (MAX_ROWS_A_LANE, 20 - MAX_ROWS_A_LANE)


def test_a_trace_whose_only_gpu_work_is_a_copy_is_summed():
    copy = ("Host to device", 0, MS, {"kind": "copy", "lane": "stream 1", "device": 0})
    assert summarise(made_up_trace(copy)).gpu_busy == {0: 1}
