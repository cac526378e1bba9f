import csv

import plotly.graph_objects as go
import pytest

from engine.report.chart_csv import chart_csv
from engine.report.figures.speedups import depth_figure, speedup_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.window import cut_window
from tests.profiles import HOSTILE, made_up_profile


def rows_of(figure):
    return list(csv.DictReader(chart_csv(figure).splitlines()))


def test_a_timeline_gives_every_span_with_its_lane_and_run():
    runs = made_up_profile().runs
    window = cut_window(runs, 0, 1000)
    rows = rows_of(timeline_figure(runs, window))
    time = "Time since the start of the traced pass (ms)"
    found = [
        (
            row["details"].rpartition("; ")[2],
            row["label"],
            row["series"],
            round(float(row[f"{time}: end"]), 6),
        )
        for row in rows
    ]
    assert sorted(found) == sorted(
        (run.label, span.lane, span.stage, span.end_ns / 1e6)
        for run in runs
        for span in run.spans.itertuples()
    )


def test_speedups_have_their_intervals_and_names_stay_inert_text():
    runs = made_up_profile(labels=["serial", "=1+<b>2</b> $x$ 5%", HOSTILE, "d"]).runs
    title = "Speedup over the baseline (×)"
    points = [row for row in rows_of(speedup_figure(runs)) if row[title]]
    assert points[1]["label"] == "'=1+<b>2</b> $x$ 5%"
    assert points[2]["label"].startswith("'=cmd") and points[2]["details"].startswith("'=cmd")
    for row, run in zip(points, runs, strict=True):
        found = [float(row[title + part]) for part in ("", ": low", ": high")]
        assert found == pytest.approx([run.speedup, run.speedup_low, run.speedup_high])


def test_points_drawn_at_the_places_of_labels_give_the_labels():
    runs = made_up_profile(runs=[("serial", 0), ("prefetch", 1), ("prefetch", 8), ("lookahead", 8)]).runs
    rows = [row for row in rows_of(depth_figure(runs)) if row["series"] == "prefetch"]
    assert [row["Depth (batches ahead)"] for row in rows] == ["1", "8"]


def test_a_heat_map_gives_a_row_for_each_cell_that_has_a_value():
    cells = go.Heatmap(z=[[1, None, 3], [4, 5, -6]], x=[1, 2, 4], y=["a", "b"], colorbar_title_text="Speedup")
    lines = chart_csv(go.Figure(cells, {"xaxis_title_text": "Depth"})).splitlines()
    assert lines == ["label,Depth,Speedup", "a,1,1", "a,4,3", "b,1,4", "b,2,5", "b,4,-6"]


def test_a_waterfall_gives_where_each_bar_starts_and_ends():
    bars = go.Waterfall(x=["a", "b", "c"], y=[10, -4, 0], measure=["absolute", "relative", "total"])
    assert chart_csv(go.Figure(bars, {"yaxis_title_text": "ms"})).splitlines() == [
        "label,ms: start,ms: end,ms: length",
        *("a,0,10,10", "b,10,6,-4", "c,0,6,6"),
    ]
