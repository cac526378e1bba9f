import pytest

from engine.analysis.graph import duration
from engine.analysis.graph.duration import (
    CAPTURE_SECONDS,
    COMPILE_SECONDS,
    WORKER_START_SECONDS,
    estimate_seconds,
)
from engine.analysis.graph.outline import guessed_outline, sample_outline
from engine.config import MeasureConfig, RunConfig
from engine.strategies.grid import COUNTER_SECONDS
from tests.profiles import made_up_profile, made_up_snapshot_profile

EVENTS = 100_000


def estimate(earlier=(), events=(EVENTS,), repeats=3, counters="on", **options):
    config = RunConfig(**{"strategy": "dedup", "device": "cpu", "steps": 100, **options})
    graphs = [sample_outline(size) if isinstance(size, str) else guessed_outline(size) for size in events]
    return estimate_seconds([config], MeasureConfig(repeats=repeats, counters=counters), graphs, earlier)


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


def a_pass(earlier=(), **options):
    return estimate(earlier, repeats=4, **options) - estimate(earlier, **options)


def test_workers_take_time_to_start_and_more_where_they_share_cores(monkeypatch):
    earlier, starting, passes = made_up_profile(gpu=None).runs, {}, {}
    for cores in (8, 2):
        monkeypatch.setattr(duration, "usable_cores", lambda cores=cores: cores)
        starting[cores] = estimate(earlier, events=[], workers=8) - estimate(earlier, events=[])
        passes[cores] = a_pass(workers=8)
    assert starting == {8: WORKER_START_SECONDS, 2: 4 * WORKER_START_SECONDS}
    assert passes[2] > passes[8] > a_pass()


def test_an_inexact_run_and_its_baseline_add_an_accuracy_pass():
    def added(*strategies, steps=100):
        configs = [RunConfig(strategy=name, device="cpu") for name in strategies]
        without, scored = (
            estimate_seconds(configs, MeasureConfig(accuracy_steps=most), [guessed_outline(EVENTS)])
            for most in (0, steps)
        )
        return scored - without

    assert added("dedup", "lookahead") == 0
    assert added("dedup", "lookahead", "stale") == pytest.approx(2 * added("stale"))
    assert added("stale", steps=10**6) == pytest.approx(3.5 * added("stale"))
    assert added("stale") > a_pass()


def test_lighter_models_and_given_chunks_take_less():
    assert a_pass(model="jodie") < a_pass(model="apan") < a_pass(model="tgn")
    assert estimate(strategy="microbatch", chunks=2) < estimate(strategy="microbatch")


def test_a_snapshot_model_has_a_step_for_each_training_snapshot():
    sample = {"model": "tgcn", "events": ["communities"]}  # 64 snapshots, of which 44 train
    assert estimate(steps=10**6, **sample) == estimate(steps=41, **sample) > estimate(steps=40, **sample)
    assert a_pass(steps=1000, stride="36", **sample) > 5 * a_pass(steps=1000, **sample)


def test_a_snapshot_step_grows_with_the_graph_and_with_its_snapshots():
    usual = a_pass(model="tgcn", steps=10)
    assert a_pass(model="tgcn", steps=10, snapshots=8) == pytest.approx(2 * usual, rel=0.1)
    assert a_pass(model="tgcn", steps=10, events=[10 * EVENTS]) == pytest.approx(10 * usual, rel=0.15)


def test_each_kind_of_model_learns_only_from_its_own_runs():
    on_events, on_snapshots = made_up_profile(gpu=None).runs, made_up_snapshot_profile(gpu=None).runs
    assert estimate(on_events, model="tgcn") == estimate(model="tgcn")
    assert estimate(on_snapshots) == estimate()
    before = a_pass(on_snapshots, model="tgcn")
    on_snapshots[1].ms_per_step *= 3
    assert a_pass(on_snapshots, model="tgcn") == pytest.approx(3 * before)
