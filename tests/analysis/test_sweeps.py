import dataclasses
import math

import pytest

from engine.analysis.compare.sweeps import depth_grid, scored_runs, sweeps_of
from engine.analysis.compare.waterfall import TECHNIQUES, gain, measuring_options, waterfall
from engine.report.figures.style import BLUE, RED, text
from engine.report.figures.sweeps import accuracy_figure, grid_figure
from engine.report.figures.waterfall import waterfall_figure
from engine.strategies.grid import expand_runs
from tests.profiles import HOSTILE, joined, made_up_profile, made_up_snapshot_profile, made_up_worker_profile
from tests.sweep_profiles import GAINS, made_up_grid


def test_the_waterfall_finds_each_planted_gain_in_order_and_ends_on_the_best_exact_depth():
    runs = made_up_grid().runs
    chain = waterfall(runs[::-1])
    assert [step.technique for step in chain.steps] == list(TECHNIQUES)
    assert {step.technique: step.gain.value for step in chain.steps} == pytest.approx(GAINS)
    assert chain.whole.before is runs[0]
    assert (chain.whole.after.strategy, chain.whole.after.depth) == ("lookahead", 2)
    assert (chain.missing, chain.impossible) == ([], {})


def test_a_step_is_paired_by_round_so_that_drift_does_not_widen_its_interval():
    before, after = made_up_grid().runs[:2]
    value, low, high = gain(before, after)
    assert 0.95 * value < low < value < high < 1.05 * value
    after.seconds = after.seconds[:1]
    assert math.isnan(gain(before, after).low)


def test_a_step_that_loses_is_drawn_backwards_and_the_bars_join():
    figure = waterfall_figure(waterfall(made_up_grid().runs))
    bars = figure.data[0]
    assert bars.base == pytest.approx([1, 3, 4.5, 3.6, 1])
    assert bars.x == pytest.approx([2, 1.5, -0.9, 10.8, 13.4])
    assert bars.marker.color == (BLUE, BLUE, RED, BLUE, BLUE)
    assert figure.layout.annotations[2].text.startswith("0.80×, slower<br>")
    assert figure.layout.annotations[0].text == "3.00×<br>2.93 to 3.07"


def test_a_chain_takes_another_order_where_the_runs_allow_only_that():
    runs = [run for run in made_up_grid().runs if run.config.replay == "on" or run.label.endswith("#0")]
    assert [step.technique for step in waterfall(runs).steps] == ["replay", *TECHNIQUES[:3]]


def test_runs_that_differ_in_two_techniques_make_no_step():
    chain = waterfall(made_up_grid(strategy=["serial", "lookahead"], replay="on").runs)
    assert [step.technique for step in chain.steps] == ["fusion"]
    assert chain.missing == ["deduplication", "pipelining", "replay"]


@pytest.mark.parametrize(
    ("options", "impossible"),
    [
        ({}, []),
        ({"device": "cpu"}, ["replay"]),
        ({"workers": 2, "batch_size": 600, "backend": "gloo"}, ["replay"]),
    ],
)
def test_the_offered_comparison_has_every_step_that_can_exist(options, impossible):
    runs = made_up_grid(strategy="serial", kernels="fused", replay="off", **options).runs
    assert list(waterfall(runs).impossible) == impossible
    offered = measuring_options(runs)
    complete = made_up_grid(**{**options, **offered, "replay": offered["replay"] or "off"}).runs
    assert waterfall(complete).missing == []
    assert {(run.config.workload, run.config.workers) for run in complete} == {
        (runs[0].config.workload, runs[0].config.workers)
    }


def test_the_offered_comparison_suits_a_snapshot_model():
    options = measuring_options(made_up_snapshot_profile("dysat").runs)
    assert {config.model for config in expand_runs(options)} == {"dysat"}


def test_sweeps_are_named_by_what_the_user_varied():
    assert list(sweeps_of(made_up_grid().runs)) == [""]
    grid = made_up_grid(batch_size=[200, 600], placement="host", strategy="serial")
    assert list(sweeps_of(grid.runs)) == ["batch size 200", "batch size 600"]
    assert list(sweeps_of(made_up_worker_profile(strategy="serial").runs)) == ["workers 1", "workers 2"]
    assert list(sweeps_of(joined(made_up_profile(), made_up_snapshot_profile()).runs)) == ["tgn", "tgcn"]
    assert len(sweeps_of(joined(made_up_profile(), made_up_profile()).runs)) == 2


def test_the_heat_map_writes_each_speedup_in_its_cell_and_leaves_the_rest_empty():
    runs = made_up_grid(kernels="fused", replay="on").runs
    del runs[2]
    figure = grid_figure(depth_grid(runs))
    assert figure.layout.yaxis.ticktext == ("serial", "dedup", "lookahead", "stale (inexact)")
    (cells,) = figure.data
    assert cells.x == ("none", "1", "2")
    assert list(map(list, cells.text)) == [
        ["1.00×", "", ""],
        ["3.00×", "", ""],
        ["", "", "4.50×"],
        ["", "8.10×*", "9.00×*"],
    ]
    assert list(cells.z[2]) == [None, None, pytest.approx(4.5)]
    middle, _ = cells.colorscale[len(cells.colorscale) // 2]
    assert cells.zmin + middle * (cells.zmax - cells.zmin) == pytest.approx(1)


def test_every_run_has_a_cell_of_its_own():
    runs = made_up_grid(strategy=["serial", "microbatch"], chunks=[2, 4], replay="on").runs
    rows = depth_grid(runs)
    assert sorted(run.label for row in rows for run in row.cells.values()) == sorted(r.label for r in runs)
    assert "microbatch, chunks 4, kernels fused" in [row.name for row in rows]


def test_only_runs_that_matched_borrow_the_baselines_accuracy():
    runs = made_up_grid(kernels="fused", replay="on", depth=1).runs
    runs[1].matches = False
    scored = [(each.run.strategy, each.ap, each.borrowed) for each in scored_runs(runs, runs[0])]
    assert scored == [("serial", 0.8, False), ("lookahead", 0.8, True), ("stale", 0.78, False)]
    exact, stale = accuracy_figure(scored_runs(runs, runs[0])).data
    assert (exact.y, stale.y, stale.x) == ((80, 80), (78,), (runs[3].speedup,))


def test_names_stay_text():
    runs = made_up_grid(kernels="fused", replay="on", depth=1).runs
    for run in runs:
        run.label, run.definition = HOSTILE, dataclasses.replace(run.definition, name=HOSTILE)
    figures = (
        grid_figure(depth_grid(runs)),
        waterfall_figure(waterfall(runs)),
        accuracy_figure(scored_runs(runs, runs[0])),
    )
    for figure in figures:
        assert "<a href" not in str(figure.to_dict())
        assert text(HOSTILE) in str(figure.data[0].hovertext[0]).replace("\\\\", "\\").replace("\\'", "'")
