import pytest

from engine.analysis.duration import CAPTURE_SECONDS, COMPILE_SECONDS, estimate_seconds
from engine.config import MeasureConfig, RunConfig
from engine.strategies.grid import COUNTER_SECONDS
from tests.profiles import made_up_profile

EVENTS = 100_000


def estimate(earlier=(), events=(EVENTS,), repeats=3, counters="on", **options):
    config = RunConfig(**{"strategy": "dedup", "device": "cpu", "steps": 100, **options})
    return estimate_seconds([config], MeasureConfig(repeats=repeats, counters=counters), events, earlier)


def test_one_more_repeat_adds_one_pass_at_this_machines_speed():
    runs = made_up_profile(gpu=None).runs
    runs[1].ms_per_step = 70
    assert estimate(runs, repeats=4) - estimate(runs) == pytest.approx(7)
    assert estimate(runs, repeats=4, batch_size=400) - estimate(runs, batch_size=400) == pytest.approx(14)


def test_only_the_first_comparison_on_a_device_compiles():
    on_cpu, on_gpu = made_up_profile(gpu=None).runs, made_up_profile().runs
    assert estimate(on_gpu) == estimate()
    assert estimate(steps=1) - estimate(on_cpu, steps=1) == pytest.approx(COMPILE_SECONDS, abs=0.1)


def test_a_gpu_run_adds_counters_and_capture():
    assert estimate(device="cuda") - estimate(device="cuda", counters="off") == pytest.approx(COUNTER_SECONDS)
    replayed, eager = (estimate(device="cuda", steps=1, replay=replay) for replay in ("on", "off"))
    assert replayed - eager == pytest.approx(CAPTURE_SECONDS, abs=0.1)


def test_a_short_graph_bounds_the_steps_and_a_second_graph_adds_its_own():
    assert estimate(steps=10**6) == estimate(steps=350) > estimate(steps=349)
    assert estimate(events=[EVENTS] * 2) - estimate() == pytest.approx(estimate() - estimate(events=[]))
