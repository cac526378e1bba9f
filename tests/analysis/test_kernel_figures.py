import numpy as np
import pytest

from engine.analysis.graph.attention_bytes import attention_bytes
from engine.analysis.graph.degrees import degree_bins, imbalance, load_curve
from engine.profile.kernel_config import KernelConfig
from engine.profile.schedule_run import ScheduleRun
from engine.report.figures.balance import degree_figure, load_figure
from engine.report.figures.schedules import bars_figure, passes_figure
from engine.report.schedule_table import check_note, fastest, refusals, schedule_table
from engine.util.words import byte_size
from tests.kernel_profiles import DEGREES, made_up_kernel_profile


def notes(figure):
    return [note.text for note in figure.layout.annotations]


def test_degrees_fall_in_bins_by_powers_of_two():
    bins = degree_bins(np.array([0, 1, 1, 2, 3, 8, 15]))
    assert bins.to_numpy().tolist() == [
        [0, 0, 1, 0],
        [1, 1, 2, 2],
        [2, 3, 2, 5],
        [4, 7, 0, 0],
        [8, 15, 2, 23],
    ]


def test_loads_are_ranked_from_the_busiest():
    assert load_curve(np.array([1, 7, 4])).to_numpy().tolist() == [[1, 7], [2, 4], [3, 1]]
    assert imbalance(np.array([1, 7, 4])) == 1.75
    assert load_curve(np.arange(10**5)).to_numpy()[[0, -1]].tolist() == [[1, 99_999], [10**5, 0]]


def test_bytes_follow_the_rows_that_each_model_reads():
    assert attention_bytes(10, 100, KernelConfig(heads=2, width=8)) == (
        100 * 132 + 10 * 128,
        200 * 132 + 40 * 128,
    )
    assert (
        attention_bytes(10, 100, KernelConfig(model="gat", width=7, dtype="float16"))[0] == 100 * 20 + 10 * 16
    )


def test_the_table_shows_a_missing_figure_as_a_dash():
    rows = schedule_table(made_up_kernel_profile())
    assert list(rows["unfused"].values()) == ["10.0", "40.0", "1.00×", "8.00 GB", "2.0e-07", "2%", "–"]
    assert set(rows["smmf"].values()) == {"–"}


def test_a_wrong_schedule_is_never_the_fastest():
    profile = made_up_kernel_profile()
    assert fastest(profile).name == "split"
    profile.schedules[-1].correct = False
    assert fastest(profile).name == "pmf"
    assert notes(passes_figure(profile))[-1].endswith("failed its check")


def test_the_notes_name_the_sample_and_group_the_refusals():
    profile = made_up_kernel_profile()
    assert "the 100,000 edges into 500 of the 10,000 nodes" in check_note(profile)
    profile.checked_edges = profile.graph.edges
    assert "the whole graph" in check_note(profile)
    profile.schedules[3:] = [ScheduleRun(name=name, reason="It needs a GPU.") for name in ("pmf", "split")]
    assert refusals(profile) == [
        "smmf cannot run: a row of 40,000 edges outgrows shared memory.",
        "pmf and split cannot run: each needs a GPU.",
    ]


def test_the_timeline_puts_backward_after_forward():
    figure = passes_figure(made_up_kernel_profile())
    forward, backward = figure.data
    assert [list(forward[part]) for part in ("y", "base", "x")] == [[0, 1, 3, 4], [0] * 4, [10, 8, 3, 0.5]]
    np.testing.assert_equal([backward.y, backward.base, backward.x], [forward.y, forward.x, [30, 12, 5, 1.5]])
    assert notes(figure)[2:] == ["cannot run", "8.00 ms · 5.00×", "2.00 ms · 20.0×"]
    assert figure.layout.yaxis.ticktext[-1] == "split (auto)"


def test_a_schedule_without_a_figure_has_no_bar():
    profile = made_up_kernel_profile()
    profile.schedules[1].peak_bytes = None
    figure = bars_figure(profile, "peak_bytes", byte_size, "MB", 1e6)
    assert (figure.data[0].y, figure.data[0].x) == ((0, 3, 4), (8000, 500, 400))
    assert notes(figure) == ["8.00 GB", "–", "cannot run", "500 MB", "400 MB"]


def test_the_hub_shows_among_the_edges_and_in_the_loads():
    profile = made_up_kernel_profile()
    nodes, edges = degree_figure(profile).data
    assert (nodes.x[0], nodes.x[-1]) == ("4 to 7", "32,768 to 65,535")
    assert (nodes.y[-1], edges.y[-1]) == pytest.approx((1e-4, 40_000 / DEGREES.sum()))
    assert {line.meta: line.y[0] for line in load_figure(profile).data} == {
        "node": 40_000,
        "pmf": 40_000,
        "split": 64,
    }
