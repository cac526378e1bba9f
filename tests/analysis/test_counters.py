import pytest

from engine.analysis.counters import counter_table, millijoules_per_step
from engine.trace.run import COUNTER_COLUMNS, table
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


def test_energy_is_measured_between_ticks_of_its_counter():
    run = made_up_profile().runs[0]
    readings = [(0.05, 0), (0.1, 7), (0.15, 7), (0.2, 37), (0.25, 37), (0.3, 67), (0.35, 67)]
    run.counters = table(COUNTER_COLUMNS, [(seconds, "gpu_energy", joules) for seconds, joules in readings])
    assert millijoules_per_step(run) == pytest.approx(300 * run.ms_per_step)
    run.counters = run.counters[:3]
    assert millijoules_per_step(run) is None
