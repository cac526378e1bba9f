import dataclasses
import json
import statistics

import pytest

import engine
from engine.analysis.simulate.calibration import calibrate
from engine.analysis.simulate.scaling import judge_scaling, last_paying, predict_scaling
from engine.analysis.simulate.shares import ShareCounter
from engine.errors import InputError
from engine.strategies.named import named_strategy
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile, made_up_snapshot_profile, made_up_worker_profile
from tests.support import ROOT, dgnn

SHIPPED = ROOT / "workbench" / "recorded" / "tgn.dgnn"
RECORDED = ROOT / "tests" / "profile" / "format1" / "gpu.dgnn"  # unlike the shipped one, it never changes
GRADIENT_BYTES = 10**6


@pytest.fixture(scope="module")
def on_gpu():
    return engine.load_profile(RECORDED)


@pytest.fixture(scope="module")
def on_cpu():
    profile, graph = made_up_profile(runs=[("dedup", 0)], gpu=None), engine.load_graph("communities")
    (run,) = profile.runs
    run.graph = dataclasses.replace(run.graph, name=graph.name, fingerprint=graph.fingerprint)
    run.spans.loc[run.spans["stage"] == "step", "bytes"] = GRADIENT_BYTES
    return profile


def test_a_recorded_gpu_comparison_is_predicted_from_its_dedup_run(on_gpu):
    for run in on_gpu.runs[2:]:
        found = engine.predict(on_gpu, strategy=run.strategy, depth=run.depth)
        assert (found.based_on.label, found.label) == ("dedup", run.label)
        assert found.ms_per_step == pytest.approx(run.ms_per_step, rel=0.1)
    assert engine.predict(on_gpu, strategy="auto").definition.name == "lookahead"


def test_the_shipped_comparison_is_predicted_within_the_simulators_usual_error():
    profile = engine.load_profile(SHIPPED)
    serial, dedup, *pipelines = profile.runs
    errors = [
        abs(engine.predict(profile, strategy=run.strategy, depth=run.depth).ms_per_step / run.ms_per_step - 1)
        for run in pipelines
    ]
    assert statistics.median(errors) < 0.06 and max(errors) < 0.10
    alone = dataclasses.replace(profile, runs=[dataclasses.replace(dedup, baseline=0)])
    assert engine.predict(alone, strategy="serial").ms_per_step == pytest.approx(serial.ms_per_step, rel=0.35)


def test_a_slow_host_in_the_traced_pass_does_not_make_replayed_kernels_faster(on_gpu):
    dedup = on_gpu.runs[1]
    costs = calibrate(dedup, 16)
    quicker = calibrate(dataclasses.replace(dedup, ms_per_step=0.9 * dedup.ms_per_step), 16)
    backward = dedup.spans.query("stage == 'backward'").eval("end_ns - start_ns").mean() / 1e6
    assert (
        quicker.local["backward"]
        == pytest.approx(costs.local["backward"])
        == pytest.approx(backward, rel=0.01)
    )
    assert quicker.local["plan"] < 0.8 * costs.local["plan"]


def test_deduplication_is_predicted_roughly_from_the_counts_of_rows(on_gpu):
    serial, dedup = (dataclasses.replace(run, baseline=0) for run in on_gpu.runs[:2])
    with pytest.raises(InputError, match="has dedup among its strategies"):  # it did not count distinct rows
        engine.predict(dataclasses.replace(on_gpu, runs=[serial]), strategy="dedup")
    serial.traffic = dataclasses.replace(serial.traffic, rows_distinct=dedup.traffic.rows_updated)
    for known, wanted in ((serial, dedup), (dedup, serial)):
        found = engine.predict(dataclasses.replace(on_gpu, runs=[known]), strategy=wanted.strategy)
        assert (
            found.ms_per_step == pytest.approx(wanted.ms_per_step, rel=0.35)
            and "rough" in found.assumptions[0]
        )


def test_a_runs_number_is_the_one_that_explain_prints(on_gpu):
    for wanted in ("dedup", "2", 1):
        assert engine.predict(on_gpu, run=wanted).label == "dedup"
    with pytest.raises(engine.InputError, match=r"(?s)no run '0'.*1\. serial"):
        engine.predict(on_gpu, run="0")


def test_the_start_is_the_run_nearest_to_what_is_asked(on_gpu):
    assert engine.predict(on_gpu, depth=3).label == "prefetch d=3"
    assert engine.predict(on_gpu, run="prefetch d=4", strategy="lookahead").label == "lookahead d=4"
    assert "plays no part" in engine.predict(on_gpu, strategy="dedup", depth=3).assumptions[0]
    several = made_up_worker_profile(workers=[1, 4], strategy="dedup")
    assert engine.predict(several, strategy="prefetch", workers=4).based_on is several.runs[1]


def test_a_faster_stage_helps_only_where_it_is_on_the_critical_path(on_gpu):
    def gain(strategy, stage):
        before, after = (engine.predict(on_gpu, strategy=strategy, speed=s) for s in ({}, {stage: 100}))
        return before.ms_per_step - after.ms_per_step

    assert gain("dedup", "fetch") > 0.15 and gain("lookahead", "fetch") < 0.02


def test_a_slow_link_to_host_memory_bounds_the_step(on_gpu):
    dedup = on_gpu.runs[1]
    found = engine.predict(on_gpu, strategy="lookahead", bandwidth=0.5)
    assert found.ms_per_step == pytest.approx(dedup.traffic.bytes_moved / dedup.steps / 0.5e6, rel=0.03)
    late = engine.predict(on_gpu, strategy="dedup", latency=1000)
    assert late.ms_per_step == pytest.approx(dedup.ms_per_step + 3)


def test_workers_divide_the_work_and_pay_for_the_link(on_cpu):
    def spans_ms(stage, **changes):
        spans = engine.predict(on_cpu, **changes).spans.query("stage == @stage")
        return (spans["end_ns"] - spans["start_ns"]).mean() / 1e6

    assert spans_ms("embed", workers=64) < spans_ms("embed", workers=2) < spans_ms("embed")
    ring = 2 * 63 / 64 * GRADIENT_BYTES / 1e4 + 2 * 63 * 0.05
    assert spans_ms("sync", workers=64, bandwidth=0.01, latency=50) == pytest.approx(ring, rel=1e-3)
    assert any("a guess" in text for text in engine.predict(on_cpu, workers=2).assumptions)


def test_replayed_workers_gain_until_their_link_or_their_fixed_costs_prevail(real_graph):
    profile, graph = engine.load_profile(SHIPPED), engine.load_graph(real_graph("wikipedia.csv"))

    def pace(**link):
        scaling = predict_scaling(profile, run="lookahead d=1", graph=graph, **link)
        assert {each.config.replay for each in scaling.predicted.values()} == {"on"} and list(
            scaling.measured
        ) == [1]
        return {count: each.ms_per_step for count, each in scaling.predicted.items()}, judge_scaling(
            scaling.predicted
        )

    (fast, verdict), (slow, hopeless) = pace(link="nvlink"), pace(link="pcie", bandwidth=0.5)
    assert (
        list(fast) == [1, 2, 4, 8, 16, 32, 64]
        and fast[1] == slow[1]
        and fast[1] / 8 < fast[8] < fast[2] < fast[1]
    )
    assert verdict.startswith(f"Simulated: at batch 2,000, adding GPUs stops paying at {last_paying(fast)},")
    assert "no number of GPUs gains" in hopeless and slow[2] > slow[1]


def test_more_workers_stop_paying_where_none_gains_a_tenth():
    assert last_paying({1: 10, 2: 6, 4: 5.9, 8: 4.2, 16: 4, 32: 5}) == 8


def test_the_cache_and_the_padding_are_in_what_workers_are_predicted_to_send(on_cpu):
    (run,), graph = on_cpu.runs, engine.load_graph("communities")
    serial, dedup = (
        ShareCounter(graph, run).count(named_strategy(name), 4).sent for name in ("serial", "dedup")
    )
    assert serial["read"] == pytest.approx(3 / 4, abs=0.05) and dedup["read"] < 0.8 * serial["read"]
    replayed = dataclasses.replace(run, config=dataclasses.replace(run.config, replay="on"))
    assert ShareCounter(graph, replayed).count(named_strategy("serial"), 4).sent["read"] > serial["read"]


def test_a_snapshot_profile_is_predicted_too():
    found = engine.predict(made_up_snapshot_profile(gpu=None), strategy="prefetch", depth=3)
    assert set(found.spans["lane"]) == {"plan", "fetch", "compute"} and "write" not in set(
        found.spans["stage"]
    )


@pytest.mark.parametrize(
    ("which", "options", "message"),
    [
        ("on_gpu", {"link": "nvlink"}, "Add --workers"),
        ("on_gpu", {"workers": 2, "link": "wifi"}, "nvlink"),
        ("on_gpu", {"run": "dedpu"}, "Did you mean 'dedup'"),
        ("on_gpu", {"speed": {"backwards": 2}}, "Did you mean 'backward'"),
        ("on_gpu", {"speed": {"read": 0}}, "speed of read must be from"),
        ("on_gpu", {"speed": "read=2"}, "takes a dictionary"),
        ("on_gpu", {"workers": 65}, "from 1 to 64"),
        ("on_cpu", {"bandwidth": 1}, "uses no link"),
        ("on_cpu", {"workers": 2, "graph": "hubs"}, "hubs is not the graph that was measured"),
    ],
)
def test_what_cannot_be_predicted_is_refused(request, which, options, message):
    with pytest.raises(InputError, match=message):
        engine.predict(request.getfixturevalue(which), **options)


def test_a_profile_without_stage_times_is_refused():
    profile = made_up_profile()
    for run in profile.runs:
        run.spans = run.spans[:5]
    with pytest.raises(InputError, match="no whole timeline"):
        engine.predict(profile)
    with pytest.raises(InputError, match="Give one from `dgnn compare`"):
        engine.predict(made_up_kernel_profile())


def test_the_command_gives_the_same_figure(on_gpu):
    result = dgnn(
        "predict", RECORDED, "--strategy", "prefetch", "--depth", "3", "--speed", "plan=2", "--json"
    )
    expected = engine.predict(on_gpu, strategy="prefetch", depth=3, speed={"plan": 2})
    assert json.loads(result.stdout)["ms_per_step"] == expected.ms_per_step
