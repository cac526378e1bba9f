import dataclasses

import pytest

from engine.analysis.compare.depth import depth_note, families
from engine.analysis.compare.headline import headlines, verdict
from engine.report.run_table import RECORDED_STEP, exactness_table, run_table, settings
from tests.profiles import made_up_profile


def runs_with(*speedups, gpu="GPU", margin=0.01):
    """serial, then dedup and lookahead at depths 1 and 2 with these speedups."""
    runs = made_up_profile(gpu=gpu).runs
    for run, speedup in zip(runs[1:], speedups, strict=True):
        run.speedup, run.speedup_low, run.speedup_high = speedup, speedup - margin, speedup + margin
    return runs


def note(runs, cores=2):
    (family,) = families(runs)
    return depth_note(family, cores)


def test_the_fastest_run_and_those_that_it_does_not_clearly_beat():
    runs = runs_with(2, 3.01, 3)
    (answer,) = headlines(runs)
    assert (answer.fastest, answer.tied) == (runs[2], [runs[3]])
    assert answer.bytes_share == pytest.approx((1000 + 975 + 250) / (6600 + 6600 + 250))


def test_wide_intervals_are_noticed():
    assert headlines(runs_with(2, 3, 3, margin=1.5))[0].noisy
    assert not headlines(runs_with(2, 3, 3, margin=0.7))[0].noisy


def test_the_baseline_can_win():
    runs = runs_with(0.5, 0.995, 0.9)
    assert headlines(runs)[0].fastest is runs[0]
    assert [verdict(run) for run in runs[1:3]] == ["slower", "no clear difference"]


def test_each_graph_has_its_own_answer():
    runs = runs_with(2, 1, 5)
    runs[2].baseline = runs[3].baseline = 2
    assert [(a.baseline, a.others) for a in headlines(runs)] == [(runs[0], [runs[1]]), (runs[2], [runs[3]])]


def test_a_run_that_differs_is_told_from_one_that_was_not_checked():
    runs = runs_with(2, 3, 3)
    runs[1].matches, runs[1].loss_gap = False, 2e-3
    runs[2].matches = runs[2].loss_gap = None
    (answer,) = headlines(runs)
    assert (len(answer.checked), answer.differing) == (2, [runs[1]])
    assert list(exactness_table(runs)["Check"]) == ["baseline", "DIFFERS", "not comparable", "matches"]


def test_the_note_says_what_a_pipeline_could_hide_and_that_the_cores_are_full():
    text = note(runs_with(4, 4.1, 3.9, gpu=None))
    assert "lookahead (depth 1), which does that, is only 2% faster than dedup" in text
    assert "is 27% of a step of dedup" in text
    assert "the 2 CPU cores are already 76% busy" in text
    assert "takes 25% longer than dedup" in note(runs_with(4, 3.2, 3))


def test_the_note_does_not_blame_cores_that_are_idle_or_a_gpu():
    assert "core" not in note(runs_with(4, 4.1, 3.9, gpu=None), cores=8)
    assert "core" not in note(runs_with(4, 4.1, 3.9))


def test_a_gain_within_the_noise_is_not_taken_for_one():
    assert "is within timing noise of dedup" in note(runs_with(4, 4.8, 4, margin=0.5))


def test_the_note_tells_a_pipeline_that_pays_from_a_depth_that_does():
    assert "lookahead at depth 2 is only 1% faster than depth 1" in note(runs_with(2, 3, 3.03))
    assert note(runs_with(2, 3, 4)) is None
    assert note(runs_with(2, 3, 4)[:2]) is None


def test_runs_with_another_setting_are_another_family():
    runs = runs_with(2, 3, 4)
    runs[3].config = dataclasses.replace(runs[3].config, placement="host")
    assert [family.runs for family in families(runs)] == [runs[:3], runs[3:]]
    shared, differing = settings(runs)
    assert list(differing) == ["placement"]
    assert (shared["batch size"], shared["repeats"]) == (200, 5)


def test_the_run_table_leaves_out_what_was_not_measured():
    runs = runs_with(2, 3, 4, gpu=None)
    runs[1].traced_seconds = None
    table = run_table(runs)
    assert table.loc["serial", "Events a second"] == pytest.approx(200 / runs[0].ms_per_step * 1e3)
    assert table.loc["serial", RECORDED_STEP] == pytest.approx(1.04 * runs[0].ms_per_step)
    assert table[RECORDED_STEP].isna()["dedup"] and "GPU shared" not in table
