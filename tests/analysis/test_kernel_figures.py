import dataclasses

import numpy as np
import pytest

import engine
from engine.analysis.graph.attention_bytes import attention_bytes
from engine.analysis.graph.degrees import degree_bins, imbalance, load_curve
from engine.cli.kernels import _print_table
from engine.profile.kernel_config import KernelConfig
from engine.profile.schedule_run import ScheduleRun
from engine.report.figures.balance import degree_figure, load_figure
from engine.report.figures.schedules import memory_figure, passes_figure
from engine.report.schedule_table import check_note, refusals, schedule_table
from engine.report.schedule_verdict import rank_schedules, schedule_verdict
from tests.kernel_profiles import DEGREES, made_up_kernel_profile, made_up_schedule
from tests.support import ROOT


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
    assert list(rows["unfused"].values()) == ["10.0", "40.0", "1.00×", "8.00 GB", "2.0e-07", "<1%", "–"]
    assert set(rows["smmf"].values()) == {"–"}


def test_a_wrong_schedule_is_never_the_fastest():
    profile = made_up_kernel_profile()
    assert rank_schedules(profile)[0].name == "split"
    profile.schedules[-1].correct = False
    assert rank_schedules(profile)[0].name == "pmf"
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
    profile = made_up_kernel_profile()
    profile.schedules[0].spans["end_ns"] *= 2  # a slow traced pass must not part a bar from its label
    figure = passes_figure(profile)
    forward, backward = figure.data
    assert [list(forward[part]) for part in ("y", "base", "x")] == [[0, 1, 3, 4], [0] * 4, [10, 8, 3, 0.5]]
    np.testing.assert_equal([backward.y, backward.base, backward.x], [forward.y, forward.x, [30, 12, 5, 1.5]])
    assert notes(figure)[2:] == ["cannot run", "8.00 ms · 5.00× as fast", "2.00 ms · 20.0× as fast"]
    assert figure.layout.yaxis.ticktext[0] == "unfused (PyTorch)"


def test_a_schedule_without_a_figure_has_no_bar():
    profile = made_up_kernel_profile()
    profile.schedules[1].peak_bytes = None
    figure = memory_figure(profile)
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


def test_the_recording_says_why_split_won_and_holds_no_impossible_bandwidth(tmp_path, capsys):
    profile = engine.load_profile(ROOT / "workbench" / "recorded" / "kernels.dgnn")
    # 37,700 nodes of 8 rows of 512 bytes, and 578,006 edges of 8 bytes, in 0.26 ms, at 4,222 GB/s.
    assert schedule_table(profile)["split"]["Bandwidth"] == "15%"
    report = (
        engine.export(profile, tmp_path / "report.html").read_text(encoding="utf-8").partition("<main>")[2]
    )
    _print_table(profile)
    for said in (report, " ".join(capsys.readouterr().out.split())):
        assert "20.5× the speed of plain PyTorch, because it cuts" in said and "pieces of 128" in said
        assert "180%" not in said and "Parallelism-first" in said
    assert "a team" not in report
    profile.copy_bytes_per_second /= 100
    assert schedule_table(profile)["split"]["Bandwidth"] == "100%"


def test_a_cpu_result_says_that_loads_are_even_and_shows_no_gpu_schedule():
    profile = made_up_kernel_profile()
    profile.config, profile.chosen = dataclasses.replace(profile.config, device="cpu"), "node"
    profile.schedules = [
        made_up_schedule("unfused", 10.0, 40.0, None),
        made_up_schedule("node", 1.0, 4.0, None, np.array([1001, 999])),
        ScheduleRun(name="split", reason="It needs an NVIDIA GPU."),
    ]
    assert [line.name for line in load_figure(profile).data] == ["node: even loads"]
    assert [row["Busiest load"] for row in schedule_table(profile).values()] == ["–", "even"]
    said = str(schedule_verdict(profile))
    assert "10.0× the speed of plain PyTorch, because it gives 2 threads equal shares" in said


@pytest.mark.parametrize(
    ("times", "most", "said"),
    [
        (
            {"pmf": 1.0},
            40_000,
            "at 40.0× the speed of plain PyTorch, because it spreads",
        ),
        ({"node": 1.0}, 60, "because no node has more than 60 edges"),
        ({"node": 1.0}, 40_000, "because it sums features as it reads them"),
        ({"node": 2.1}, 60, "The split and node schedules are about equally fast"),
        ({"unfused": 1.0}, 60, "Plain PyTorch is fastest, at 2.00× the speed of the split schedule"),
        ({"unfused": 2.1}, 60, "No clear winner"),
    ],
)
def test_the_reason_follows_the_times_and_the_degrees(times, most, said):
    profile = made_up_kernel_profile()
    profile.graph = dataclasses.replace(profile.graph, max_degree=most)
    for run in profile.schedules:
        run.train_ms = times.get(run.name, run.train_ms)
    assert said in str(schedule_verdict(profile))


def test_one_round_names_no_winner():
    profile = made_up_kernel_profile()
    for run in profile.schedules:
        del run.train_samples_ms[1:]
    assert schedule_verdict(profile).gist == "No winner yet"
