import dataclasses

import pytest

from engine.analysis.compare.counters import (
    counter_table,
    microjoules_per_event,
    millijoules_per_step,
    why_no_energy,
)
from engine.profile.run import COUNTER_COLUMNS, table
from tests.profiles import made_up_profile


def test_a_cpu_profile_has_no_gpu_columns():
    counters = counter_table(made_up_profile(gpu=None).runs)
    assert counters.loc["serial"].to_dict() == {"Host CPU (% of a core)": 151, "Host memory, peak (MiB)": 702}


def test_a_counter_that_one_run_lacks_is_missing_and_not_zero():
    runs = made_up_profile().runs
    runs[1].counters = table(COUNTER_COLUMNS)
    counters = counter_table(runs)
    assert counters.loc["dedup"].isna().all()
    assert counters.loc["serial"].notna().all()


@pytest.mark.parametrize(
    ("name", "column"), [("gpu_power", "GPU power (W)"), ("gpu_utilisation", "GPU utilisation (%)")]
)
def test_a_mean_holds_nothing_of_the_second_before_the_run(name, column):
    run = made_up_profile().runs[0]
    idle, busy = 20, 90
    trailing_means = [(tick / 20, name, idle + (busy - idle) * min(tick / 20, 1)) for tick in range(1, 61)]
    run.counters = table(COUNTER_COLUMNS, trailing_means)
    assert counter_table([run]).loc["serial", column] == pytest.approx(busy)


def test_energy_is_measured_between_ticks_of_its_counter():
    run = made_up_profile().runs[0]
    readings = [(0.5, 0), (1, 70), (1.5, 70), (2, 370), (2.5, 370), (3, 670), (3.5, 670)]
    run.counters = table(COUNTER_COLUMNS, [(seconds, "gpu_energy", joules) for seconds, joules in readings])
    assert millijoules_per_step(run) == pytest.approx(300 * run.ms_per_step)
    run.counters = run.counters[:3]
    assert millijoules_per_step(run) is None


def test_energy_for_each_event_is_power_over_the_rate_of_events():
    run = made_up_profile().runs[0]  # which draws 250 W, and has 200 events in a step
    expected = 250 * run.ms_per_step / 1e3 / 200 * 1e6
    assert microjoules_per_event(run) == pytest.approx(expected)
    assert counter_table([run]).loc["serial", "GPU energy (µJ an event)"] == pytest.approx(expected)
    assert why_no_energy(run) is None


def test_energy_that_could_not_be_measured_is_missing_with_the_reason():
    run = made_up_profile().runs[0]
    cases = {
        "too short": {"counters": run.counters[run.counters["seconds"] < 1.3]},
        "turned off": {"counters": table(COUNTER_COLUMNS)},
        "several workers": {"config": dataclasses.replace(run.config, workers=2)},
        "on a CPU": vars(made_up_profile(gpu=None).runs[0]),
    }
    for reason, changes in cases.items():
        changed = dataclasses.replace(run, **changes)
        assert microjoules_per_event(changed) is None
        assert reason in why_no_energy(changed)
