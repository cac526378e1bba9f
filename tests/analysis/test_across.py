import dataclasses

import numpy as np
import pytest
from scipy import stats

from engine.analysis.compare.across import Chosen, across_table, mismatches, step_interval, step_ratio
from engine.analysis.compare.speedups import typical
from tests.profiles import made_up_profile


def timed(tag, seconds):
    profile = made_up_profile(runs=[("dedup", 0)])
    run = profile.runs[0]
    run.seconds, run.ms_per_step = seconds, 1e3 * typical(seconds) / run.steps
    return Chosen(tag, profile, run)


def test_runs_of_two_profiles_get_welchs_interval_and_those_of_one_are_paired():
    slow, fast = [1.1, 2.2, 3.3, 4.4], [1.0, 2.0, 3.0, 4.0]
    expected = stats.ttest_ind(np.log(slow), np.log(fast[:3]), equal_var=False).confidence_interval()
    assert step_ratio(timed("A", slow), timed("B", fast[:3]))[1:] == pytest.approx(np.exp(expected))
    table = across_table([timed("A", slow), timed("A", fast), timed("B", fast)])
    assert list(table["Its step is"]) == ["reference", "shorter", "no clear difference"]


def test_runs_of_one_profile_with_unequal_repeats_are_not_paired():
    slow, fast = [1.1, 2.2, 3.3, 4.4], [1.0, 2.0, 3.0]
    assert step_ratio(timed("A", slow), timed("A", fast)) == step_ratio(timed("A", slow), timed("B", fast))


def test_a_step_time_has_students_interval():
    run = timed("A", [1.0, 1.2, 0.9]).run
    expected = stats.ttest_1samp(np.log(run.seconds), 0).confidence_interval()
    assert step_interval(run) == pytest.approx(1e3 * np.exp(expected) / run.steps)


def test_what_differs_is_named_and_a_strategy_or_a_graphs_name_does_not_count():
    a, b = made_up_profile(), made_up_profile(graph_name="renamed")
    chosen = [Chosen("A", a, a.runs[0]), Chosen("B", b, run := b.runs[2])]
    assert mismatches(chosen) == {}
    b.machine = dataclasses.replace(b.machine, gpu="Other GPU", versions={"torch": "9"})
    run.config = dataclasses.replace(run.config, batch_size=600)
    run.graph = dataclasses.replace(run.graph, fingerprint="ffff")
    assert mismatches(chosen) == {
        "hardware": ["Made-up GPU in A, but Other GPU in B"],
        "versions": ["torch 2.13.0 in A, but 9 in B"],
        "graph": ["fingerprint 0123456789ab in A, but ffff in B"],
        "workload": ["batch size 200 in A, but 600 in B"],
    }
