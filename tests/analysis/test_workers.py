"""The analysis of runs with several workers, with chunks, and of inexact ones."""

import dataclasses

import numpy as np
import pytest

from engine.analysis.compare.accuracy import cost_words, speedup_words
from engine.analysis.compare.depth import depth_note, families
from engine.analysis.compare.headline import headlines
from engine.analysis.compare.redundancy import redundancy
from engine.analysis.compare.workers import mixes_replay, partitions_of, row_matrix, scaling_lines, sent
from engine.analysis.timeline.stage_times import overlapped_share, side_stages, stage_ms
from engine.profile.run import SPAN_COLUMNS, table
from engine.report.run_table import AP_CHANGE, accuracy_table, exactness_table, run_table, settings
from engine.report.window import cut_window, default_runs, lanes_of, traced_steps
from tests.profiles import FIRST_BATCH, made_up_worker_profile


def runs_of(**lists):
    return made_up_worker_profile(**lists).runs


def test_a_stage_takes_the_mean_workers_time_over_all_its_chunks():
    (run,) = runs_of(strategy="microbatch", workers=2, chunks=4)
    run.spans.loc[(run.spans["stage"] == "embed") & (run.spans["worker"] == 1), "end_ns"] += 200_000
    times = stage_ms(run)
    assert [times[stage] for stage in ("plan", "read", "update", "embed")] == pytest.approx(
        [0.15, 0.3, 0.4, 0.7]
    )


def test_a_side_lane_overlaps_only_its_own_workers_compute():
    (run,) = runs_of(strategy="lookahead", workers=2)
    spans = [(0, "embed", 0, 10), (0, "read", 5, 25), (1, "embed", 8, 30), (1, "read", 0, 10)]
    rows = [(i, stage, 0, 1, stage, worker, *times, 0, 0) for i, (worker, stage, *times) in enumerate(spans)]
    run.spans = table(SPAN_COLUMNS, rows)
    assert overlapped_share(run) == pytest.approx((5 + 2) / 30)


def test_one_worker_has_no_sync_to_hide_or_to_draw():
    alone, two = runs_of(strategy="hierarchical")
    assert set(side_stages(two)) - set(side_stages(alone)) == {"sync"}
    assert (len(lanes_of(alone)), len(lanes_of(two))) == (5, 12)


def test_redundancy_is_the_mean_workers_and_counts_a_mailbox_as_part_of_its_row():
    alone, two = runs_of(strategy="lookahead")
    assert redundancy(two) == pytest.approx([part / 2 for part in redundancy(alone)])
    rows, traffic = redundancy(alone), alone.traffic
    alone.traffic = dataclasses.replace(
        traffic, rows_read=11 * traffic.rows_read, rows_forwarded=11 * traffic.rows_forwarded
    )
    assert redundancy(alone) == pytest.approx(rows)


def test_probed_chunks_split_no_family_and_chosen_ones_make_a_line_each():
    lists = {"strategy": ["dedup", "microbatch"], "depth": [1, 2]}
    for family in (found := families(runs_of(**lists))):
        assert family.unpipelined is not None
        assert [[run.depth for run in line] for line in family.pipelines] == [[1, 2]]
    assert len(found) == 2
    (family,) = families(runs_of(**lists, workers=1, chunks=[2, 4]))
    assert [[run.config.chunks for run in line] for line in family.pipelines] == [[2, 2], [4, 4]]


def test_the_depth_note_is_about_exact_pipelines_and_one_workers_cores():
    family = families(runs_of(strategy=["dedup", "lookahead", "stale"]))[1]
    note = depth_note(family, 2)
    assert "is within timing noise of dedup" in note
    assert "each worker's 2 CPU cores are already 76% busy" in note


def test_a_line_for_each_strategy_and_partition_starts_at_one_worker():
    runs = runs_of(strategy=["serial", "microbatch"], workers=[4, 1, 2], partition=["range", "balanced"])
    lines = scaling_lines(runs)
    assert [[run.config.workers for run in line] for line in lines] == [[1, 2, 4]] * 4
    assert all(len({(run.strategy, run.config.partition) for run in line[1:]}) == 1 for line in lines)
    assert len(scaling_lines(runs_of(strategy="microbatch", chunks=[2, 4]))) == 2
    assert scaling_lines(runs_of(workers=2)) == []

    assert not mixes_replay(lines)
    lines[0][0].config = dataclasses.replace(lines[0][0].config, replay="on")
    assert mixes_replay(scaling_lines(runs))


def test_traffic_is_a_steps_and_is_compared_across_partitions():
    runs = runs_of(workers=[2, 3], partition=["range", "balanced"])
    np.testing.assert_array_equal(row_matrix(runs[1]), [[np.nan, 1100], [2000, np.nan]])
    assert sent(runs[1]) == (3100, 5000, 40)
    assert partitions_of(runs[4], runs) == [runs[1], runs[4]]


def test_the_window_starts_when_the_last_worker_ends_a_step():
    (run,) = runs_of(strategy="serial", workers=3)
    assert traced_steps(run) == run.steps
    spans = cut_window([run], 2, 100).panels[0].spans
    assert spans["batch"].min() == FIRST_BATCH + 2
    assert spans.groupby("worker")["start_ms"].min().tolist() == pytest.approx([-0.14, -0.07, 0])


def test_a_crowded_profile_shows_its_baseline_its_winner_and_the_most_workers():
    runs = runs_of(workers=[1, 2, 8], partition=["range", "balanced"])
    runs[4].speedup = runs[4].speedup_low = 99
    shown = default_runs(runs, headlines(runs))
    assert shown[:2] == [runs[0], runs[4]]
    assert {run.config.workers for run in shown[2:]} == {8}
    assert sum(len(lanes_of(run)) for run in shown) < 100
    few = runs_of()
    assert default_runs(few, headlines(few)) == few


def test_an_inexact_run_neither_wins_nor_counts_as_a_fault():
    runs = runs_of(strategy=["lookahead", "stale"])
    (answer,) = headlines(runs)
    assert (answer.winner, answer.fastest_inexact) == (runs[2], [runs[3]])
    assert (answer.checked, answer.differing) == ([runs[2]], [])


def test_nothing_is_held_to_an_inexact_baseline_which_has_no_cost_of_its_own():
    runs = runs_of(strategy=["stale", "lookahead"], workers=1)
    assert headlines(runs)[0].differing == []
    assert exactness_table(runs)["Check"].iloc[1] == "differs, by design"
    assert speedup_words(runs[0]) == "1.00×, AP not compared"


def test_the_cost_stands_beside_the_speedup_and_is_never_taken_for_zero():
    runs = runs_of()
    assert [speedup_words(run) for run in runs[4:]] == ["2.20×", "4.40×, AP −1.50 points"]
    runs[2].ap_cost = -0.002
    assert cost_words([runs[2], runs[5]]) == "AP −1.50 to +0.20 points"
    runs[2].ap_cost = None
    assert cost_words([runs[2]]) == "AP not compared"
    assert run_table(runs)[AP_CHANGE].isna().tolist() == [True] * 5 + [False]
    assert run_table(runs)["Exact"].tolist() == ["yes", "yes", "no"] * 2
    assert accuracy_table(runs)["AP"].tolist() == pytest.approx([80, 78.5, 78.5])


def test_one_worker_is_given_no_partition():
    assert settings(runs_of(strategy="serial"))[1]["partition"].isna().tolist() == [True, False]
