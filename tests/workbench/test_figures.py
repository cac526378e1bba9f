import html

import pytest

from engine.instrument.colours import STAGE_COLOURS
from engine.report.figures.curves import counter_figure, loss_figure
from engine.report.figures.redundancy import redundancy_figure
from engine.report.figures.speedups import depth_figure, speedup_figure
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.style import RED, text
from engine.report.figures.timeline import timeline_figure
from engine.report.window import cut_window
from engine.util.words import milliseconds
from tests.profiles import HOSTILE, made_up_profile


@pytest.fixture
def runs():
    return made_up_profile().runs


def traces(figure):
    return {trace.meta or trace.name: trace for trace in figure.data}


def test_the_timeline_has_a_row_a_lane_and_a_colour_a_stage(runs):
    window = cut_window(runs, 0, 1000)
    figure = timeline_figure(runs, window)
    lanes = dict(zip(figure.layout.yaxis.tickvals, figure.layout.yaxis.ticktext, strict=True))
    assert list(lanes.values()) == ["compute"] * 2 + ["plan", "fetch", "read", "compute", "write"] * 2
    assert {name: bars.marker.color for name, bars in traces(figure).items()} == {
        stage: STAGE_COLOURS[stage] for stage in runs[-1].spans["stage"]
    }
    assert sum(len(bars.x) for bars in figure.data) == window.total_spans

    reads = traces(figure)["read"]
    assert [lanes[row] for row in reads.y] == ["compute"] * 16 + ["read"] * 16
    assert (reads.base[0], reads.x[0]) == pytest.approx((1.6, 1.5))
    batch, duration, moved, label = reads.customdata[0]
    assert (batch, duration, label) == ("batch 40", pytest.approx(1.5), "serial")
    assert "6,600 rows, 5,280,000 bytes" in moved
    assert traces(figure)["plan"].customdata[0][0] == "batches 40 to 43"


def test_the_timeline_says_where_a_trace_ends(runs):
    notes = timeline_figure(runs, cut_window(runs, 0, 30)).layout.annotations
    ends = [note.x for note in notes if note.text == "end of the trace"]
    assert ends == pytest.approx([run.traced_seconds * 1e3 for run in runs[1:]])


def test_a_run_that_loses_is_shown_losing(runs):
    runs[1].speedup, runs[1].speedup_low, runs[1].speedup_high = 0.8, 0.7, 0.95
    figure = speedup_figure(runs)
    bars, points = figure.data
    assert (bars.base, bars.x[1], bars.marker.color[1]) == (1, pytest.approx(-0.2), RED)
    assert (points.error_x.arrayminus[1], points.error_x.array[1]) == pytest.approx((0.1, 0.15))
    assert [label.text for label in figure.layout.annotations[:2]] == ["baseline", "0.80×, slower"]
    assert figure.layout.xaxis.range[0] < 0.7


def test_speedup_against_depth(runs):
    runs[3].speedup = 9
    lines = traces(depth_figure(runs))
    assert lines["lookahead"].y == (runs[2].speedup, 9)
    assert set(lines["dedup"].y) == {runs[1].speedup}
    assert depth_figure(runs[:2]) is None


def test_side_lanes_are_stacked_after_the_computing_lane(runs):
    bars = traces(stage_figure(runs))
    assert bars["read"].x == pytest.approx((1.5, 0.3, 0.3, 0.3))
    assert bars["read"].width[2] < bars["read"].width[1]
    assert (bars["plan"].base[1], bars["plan"].base[2]) == pytest.approx((0, 2.04))
    assert bars["relay"].y == (2, 3)


def test_redundancy(runs):
    figure = redundancy_figure(runs)
    assert [bars.x[3] for bars in figure.data] == [950, 50, 5600]
    assert figure.layout.annotations[3].text == "85% removed · 1.76 MB moved"


def test_curves_hold_the_runs_values_and_no_line_for_a_missing_counter(runs):
    assert [list(line.y) for line in loss_figure(runs).data] == [run.losses for run in runs]
    runs[0].counters = runs[0].counters[runs[0].counters["name"] != "gpu_power"]
    figure = counter_figure(runs, "gpu_power")
    assert list(traces(figure)) == [run.label for run in runs[1:]]
    assert figure.layout.yaxis.title.text == "GPU power (W)"


def test_no_figure_passes_on_markup_in_a_name():
    runs = made_up_profile(labels=[f"<a href='x'>{number}</a> %{{z}} $y$" for number in range(4)]).runs
    figures = [
        draw(runs) for draw in (speedup_figure, depth_figure, stage_figure, redundancy_figure, loss_figure)
    ]
    for figure in [*figures, timeline_figure(runs, cut_window(runs, 0, 9)), counter_figure(runs, "host_cpu")]:
        drawn = str(figure.to_dict())
        assert "&lt;a href" in drawn
        assert not any(markup in drawn for markup in ("<a ", "%{z}", "$y$"))
    assert html.unescape(text(HOSTILE)) == HOSTILE.replace("\n", " ")


def test_milliseconds_keep_three_digits():
    shown = [milliseconds(value) for value in (0.35, 2, 45.06, 99.97, 1234.5)]
    assert shown == ["0.350 ms", "2.00 ms", "45.1 ms", "100 ms", "1,234 ms"]
