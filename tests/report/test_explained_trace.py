"""A trace's explanation, as its timelines draw it and its exports carry it."""

import json

import numpy as np
import pandas as pd
import pytest

import engine
from engine.analysis.trace import replay
from engine.analysis.trace.layout import AHEAD, lay_out_explained
from engine.report.cause_window import choose_lanes, cut_causes, name_lanes
from engine.report.figures.trace_causes import cause_timeline
from engine.report.view import MAX_SPANS
from tests.analysis.test_trace_predictions import STORED, run_ranks, train
from tests.report.test_reports import Page
from tests.traces import import_mock_trace


def lay_out(trace):
    return lay_out_explained(engine.explain(trace).replayer)


@pytest.mark.parametrize(
    "options", [{"load": 4000, "sync": True}, {}, {"size": 10**8}, {"kernels": 100, "us": 3}]
)
def test_work_and_waits_fill_every_lane(options):
    layout = lay_out(import_mock_trace(train, **options))
    timeline, waits = layout.timeline, layout.waits
    busy = np.bincount(timeline.lane, timeline.end.clip(0) - timeline.start.clip(0))
    idle = np.bincount(waits["lane"], waits["end"].clip(lower=0) - waits["start"].clip(lower=0), len(busy))
    assert busy + idle == pytest.approx(timeline.wall, rel=0.002)


def test_the_host_says_what_it_waits_for_and_whether_that_was_inferred():
    (panel,) = cut_causes({"": lay_out(import_mock_trace(train, load=4000, sync=True))}).panels
    wide = panel.gaps[(panel.gaps["idle_ms"] > 1) & (panel.gaps["row"] == 0)]
    assert list(wide["cause"]) == ["caused by a sync in aten::item (inferred)"] * 2
    (panel,) = cut_causes({"": lay_out(import_mock_trace(train))}).panels
    assert list(panel.gaps["words"][panel.gaps["row"] == 0]) == [AHEAD]


def test_a_dense_step_is_merged_to_few_bars_that_keep_its_busy_time():
    layout = lay_out(import_mock_trace(train, steps=3, kernels=3000, us=3))
    window = cut_causes({"": layout})
    (panel,) = window.panels
    kernels = panel.spans[panel.spans["row"] == 1]
    assert window.total_spans > 5 * MAX_SPANS and len(panel.spans) + len(panel.gaps) < MAX_SPANS
    assert kernels["ms"].sum() == pytest.approx(2 * 3000 * 0.003, rel=0.001)
    assert list(kernels["stage"].drop_duplicates()) == ["aten::mm", "MmBackward0"]
    bars = next(
        cause_timeline(window, [layout], [""], {"aten::mm": "red"}).select_traces({"meta": "aten::mm"})
    )
    assert bars.width == pytest.approx(0.8 * 0.3, rel=0.05)


def test_the_picture_leaves_out_the_profilers_cost_as_the_verdict_does():
    trace = import_mock_trace(train, kernels=200, us=6)
    trace.unprofiled_ms = 1.6
    assert lay_out(trace).step_ms == pytest.approx(1.6, rel=0.01)


def test_the_slower_rank_is_drawn_first_and_each_ranks_explanation_is_exported_on_its_own_clock(tmp_path):
    run_ranks(tmp_path, [2000, 9000], clock=10**7)
    layout = lay_out(trace := engine.import_trace(tmp_path))
    assert all(name_lanes(layout)[lane].startswith("rank 1") for lane in choose_lanes(layout, 2))
    rows = pd.read_csv(engine.export(trace, tmp_path / "t.csv"))
    on_path, ranges = (
        rows[(rows["stage"] == "prepare b") & (rows["kind"] == kind)] for kind in ("critical path", "range")
    )
    assert len(on_path) == 5 and set(on_path["start_ns"]) <= set(ranges["start_ns"])
    slowed = rows[rows["stage"] == "a slower rank"]
    assert set(slowed["lane"]) == {"idle: rank 0: GPU 0, stream 7"}
    assert set(slowed["start_ns"]) <= set(rows["start_ns"][rows["stage"].str.startswith("nccl")])


def test_every_export_carries_the_explanation(tmp_path):
    found = engine.explain(trace := import_mock_trace(train, load=4000, sync=True))
    events = json.loads(engine.export(trace, tmp_path / "t.json").read_bytes())["traceEvents"]
    lanes = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert lanes[0] == "verdict" and lanes[-2:] == ["GPU 0, stream 7", "idle: GPU 0, stream 7"]
    assert not any("overlap" in lane for lane in lanes)
    path = pd.DataFrame(event for event in events if event.get("cat") == "critical path")
    by_cause = path.groupby("name")["dur"].sum() / 1e3 / found.steps
    assert by_cause.to_dict() == pytest.approx(found.critical_path, abs=0.02)

    nvtxt = engine.export(trace, tmp_path / "t.nvtxt").read_text(encoding="utf-8")
    report = Page(engine.export(trace, tmp_path / "t.html")).text
    for said in (found.verdict, found.advice[0].title, "data loader"):
        assert said in nvtxt and said in report
    assert "a sync in aten::item (inferred)" in nvtxt
    assert found.advice[0].code in report and "MmBackward0" in report


def test_a_trace_with_no_waits_exports_its_spans_alone(tmp_path):
    assert len(pd.read_csv(engine.export(STORED / "trace.dgnn", tmp_path / "t.csv"))) == 107
    assert "not the calls" in Page(engine.export(STORED / "trace.dgnn", tmp_path / "t.html")).text


def test_a_trace_that_cannot_be_replayed_is_still_described_and_exported(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "play", lambda *_: None)
    assert "contradict each other" in engine.explain(trace := import_mock_trace(train)).notes[-1]
    assert len(pd.read_csv(engine.export(trace, tmp_path / "t.csv"))) == len(trace.spans)
