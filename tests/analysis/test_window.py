import pytest

from engine.report.window import cut_window, default_first_step, default_width_ms
from tests.profiles import FIRST_BATCH, made_up_profile


@pytest.fixture(scope="module")
def runs():
    return made_up_profile(steps=32).runs


def test_runs_line_up_at_the_same_step(runs):
    traces = [panel.spans for panel in cut_window(runs, 5, 10).panels]
    for spans in traces:
        assert spans[spans["stage"] == "embed"]["batch"].min() == FIRST_BATCH + 5
    assert traces[0].iloc[0][["stage", "start_ms"]].tolist() == ["fetch", 0]


def test_the_whole_trace_can_be_shown(runs):
    window = cut_window(runs, 0, 1e6)
    assert window.drawn_spans == window.total_spans == sum(len(run.spans) for run in runs)
    assert [panel.end_ms for panel in window.panels] == pytest.approx(
        [run.traced_seconds * 1e3 for run in runs]
    )
    assert not window.shortened


def test_the_bound_shortens_the_window_and_leaves_no_hole_in_it(runs):
    window = cut_window(runs, 0, 1e6, max_spans=100)
    assert window.shortened
    assert 90 < window.drawn_spans <= 100
    assert window.drawn_spans == cut_window(runs, 0, window.width_ms).drawn_spans


def test_the_default_window_holds_a_whole_step_of_every_run_with_pipelines_full(runs):
    window = cut_window(runs, default_first_step(runs), default_width_ms(runs))
    assert window.first_step > max(run.depth for run in runs)
    assert all(1 <= (panel.spans["stage"] == "step").sum() <= 12 for panel in window.panels)


def test_a_trace_of_one_step_starts_at_its_beginning():
    assert default_first_step(made_up_profile(steps=1).runs) == 0


def test_side_lanes_can_be_left_out(runs):
    window = cut_window(runs, 0, 1e6, side_lanes=False)
    assert [panel.lanes for panel in window.panels] == [[(0, "compute")]] * len(runs)
    assert window.drawn_spans == window.total_spans == sum((r.spans["lane"] == "compute").sum() for r in runs)
