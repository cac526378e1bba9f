import csv

import pytest

from engine.analysis.trace.summary import summarise
from engine.report.figures.difference import difference_figure
from engine.report.figures.speedups import speedup_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.figures.traces import trace_timeline
from engine.report.figures.workers import matrix_figure
from engine.report.trace_window import cut_trace
from engine.report.window import cut_window
from tests.profiles import HOSTILE, made_up_profile, made_up_worker_profile
from tests.traces import made_up_trace


def rows_of(figure):
    return list(csv.DictReader(figure.to_csv().splitlines(keepends=True)))


def test_a_timeline_gives_every_span_and_idle_gap_with_its_lane_and_run():
    runs = made_up_profile().runs
    rows = rows_of(timeline_figure(runs, cut_window(runs, 0, 1000), gaps=True, path=True))
    spans = [row for row in rows if not row["cause"]]
    assert [(row["run"], row["lane"], row["stage"], row["bytes"], float(row["end_ms"])) for row in spans] == [
        (run.label, span.lane, span.stage, str(span.bytes), span.end_ns / 1e6)
        for run in runs
        for span in run.spans.itertuples()
    ]
    assert {row["critical"] for row in spans if row["run"] == runs[-1].label} == {"True", "False"}
    assert {row["stage"] for row in rows if row["cause"]} == {"idle"}


def test_speedups_have_their_intervals_and_names_stay_inert_text():
    runs = made_up_profile(labels=["serial", "=1+<b>2</b> $x$ 5%", HOSTILE, "d"]).runs
    rows = rows_of(speedup_figure(runs))
    assert [row["run"] for row in rows] == ["serial", "'=1+<b>2</b> $x$ 5%", f"'{HOSTILE}", "d"]
    for row, run in zip(rows, runs, strict=True):
        found = [float(row[column]) for column in ("depth", "speedup", "low", "high")]
        assert found == pytest.approx([run.depth, run.speedup, run.speedup_low, run.speedup_high])


def test_a_heat_map_gives_a_row_for_each_cell_that_has_a_value():
    (run,) = made_up_worker_profile(strategy=["serial"], workers=[2]).runs
    assert matrix_figure(run).to_csv().split() == [
        "from_worker,to_worker,bytes_per_step",
        "0,1,1100",
        "1,0,2000",
    ]


def test_each_bar_of_a_difference_starts_where_the_last_one_ended():
    a, *_, b = made_up_profile().runs
    *parts, _ = rows_of(difference_figure(a, b))
    ends = [float(row["start_ms"]) + float(row["ms"]) for row in parts]
    assert ends == pytest.approx([*(float(row["start_ms"]) for row in parts[1:]), b.ms_per_step])


@pytest.mark.parametrize(("start_ms", "stages"), [(0, ["'=outer", "inner"]), (5, []), (1e30, [])])
def test_a_trace_gives_the_spans_in_its_window(start_ms, stages):
    trace = made_up_trace(("=outer", 0, 900), ("inner", 100, 300))
    figure = trace_timeline(cut_trace(trace, ["main"], start_ms, 1), summarise(trace))
    assert [row["stage"] for row in rows_of(figure)] == stages
    assert figure.layout.yaxis.ticktext == ("main",)
