import re

import pytest

from engine.analysis.compare.workers import partitions_of, scaling_lines
from engine.report.figures.speedups import depth_figure, scaling_figure, speedup_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.figures.workers import matrix_figure, sent_kinds_figure, served_figure
from engine.report.window import cut_window
from tests.profiles import made_up_worker_profile

COST = "AP −1.50 points"


@pytest.fixture
def runs():
    return made_up_worker_profile(partition=["range", "balanced"]).runs


def test_each_worker_has_its_own_lanes_on_the_one_clock(runs):
    figure = timeline_figure(runs[3:5], cut_window(runs[3:5], 0, 1000))
    lanes = dict(zip(figure.layout.yaxis.tickvals, figure.layout.yaxis.ticktext, strict=True))
    names = [re.sub(r"</?b>", "", name).split() for name in lanes.values()]
    assert names[:3] == [["worker", "0", "compute"], ["worker", "1", "compute"], ["worker", "0", "plan"]]
    assert (len(names), names[8]) == (14, ["worker", "1", "plan"])
    (syncs,) = [bars for bars in figure.data if bars.meta == "sync"]
    assert [list(lanes).index(row) for row in syncs.y[:16]] == [0] * 8 + [1] * 8
    assert syncs.base[8] - syncs.base[0] == pytest.approx(0.07)
    assert syncs.customdata[8][3] == f"worker 1 of {runs[3].label}"


def test_wherever_an_inexact_run_has_a_speedup_it_has_its_cost(runs):
    bars = speedup_figure(runs[:3])
    assert [note.text for note in bars.layout.annotations] == [
        "baseline",
        "1.10×<br><b>wins</b>",
        f"2.20×<br>{COST}",
    ]
    assert bars.data[0].marker.pattern.shape == ("", "", "/")
    headings = timeline_figure(runs[1:3], cut_window(runs[1:3], 0, 1)).layout.annotations
    assert [COST in heading.text for heading in headings] == [False, True]
    for figure in (depth_figure(runs[:3]), scaling_figure(scaling_lines(runs))):
        marked = [
            (line.name.startswith("stale"), COST in line.name.replace("<br>", " ")) for line in figure.data
        ]
        assert set(marked) == {(True, True), (False, False)}
        assert COST in figure.data[-1].hovertext[0]


def test_speedup_against_workers_keeps_a_wild_interval_from_flattening_the_rest(runs):
    runs[3].speedup_high = 500
    figure = scaling_figure(scaling_lines(runs))
    line = figure.data[0]
    assert (line.name, line.y) == ("serial, partition range", (1, 2.2))
    assert line.error_y.array[1] == pytest.approx(500 - 2.2)
    assert 4.4 < figure.layout.yaxis.range[1] < 10


def test_traffic_figures(runs):
    assert [list(row) for row in matrix_figure(runs[3]).data[0].text] == [["", "1.10 kB"], ["2.00 kB", ""]]
    assert {bars.name: bars.y for bars in served_figure(partitions_of(runs[3], runs)).data} == {
        "range · busiest serves 1.60× the mean": (2000, 500),
        "balanced · busiest serves 1.00× the mean": (500, 500),
    }
    kinds = sent_kinds_figure(runs[3:4])
    assert {bars.name: bars.x[0] for bars in kinds.data} == {"rows": 3100, "gradients": 5000, "routes": 40}


def test_no_figure_passes_on_markup_in_a_name(runs):
    for run in runs:
        run.label += " <a href='x'>y</a> %{z}"
    timeline = timeline_figure(runs[3:], cut_window(runs[3:], 0, 9))
    for figure in (
        scaling_figure(scaling_lines(runs)),
        served_figure(runs[3:4]),
        sent_kinds_figure(runs),
        timeline,
    ):
        drawn = str(figure.to_dict())
        assert "&lt;a href" in drawn
        assert not any(markup in drawn for markup in ("<a ", "%{z}"))
