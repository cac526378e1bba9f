import shlex

import pytest

import engine
from engine.analysis.compare.counters import counter_mean, millijoules_per_step
from engine.measure.trial import stretch
from engine.profile.run import COUNTERS
from engine.training.events.event_stages import EventStages
from tests.training.helpers import SMALL, random_graph

GRAPH = random_graph()
QUICK = {**SMALL, "steps": 40, "repeats": 2, "counters": "off"}
MODES = [
    ("cpu", "off"),
    pytest.param(("cuda", "off"), marks=pytest.mark.gpu),
    pytest.param(("cuda", "on"), marks=pytest.mark.gpu),
]


@pytest.fixture(scope="module", params=MODES, ids=str)
def profile(request):
    device, replay = request.param
    options = {**QUICK, "device": device, "replay": replay, "placement": "host"}
    return engine.compare(GRAPH, **{**options, "depth": [0, 2]})


def test_each_run_is_compared_with_the_first(profile):
    labels = ["serial", "dedup", "prefetch d=0", "prefetch d=2", "lookahead d=0", "lookahead d=2"]
    assert [run.label for run in profile.runs] == labels
    for run in profile.runs:
        assert (run.baseline, run.matches, len(run.seconds), len(run.losses)) == (0, True, 2, 40)
        assert run.speedup == pytest.approx(profile.runs[0].ms_per_step / run.ms_per_step)
        assert run.speedup_low <= run.speedup <= run.speedup_high


def test_spans_cover_every_stage_and_respect_what_they_waited_for(profile):
    for run in profile.runs:
        spans = run.spans.set_index("span")
        stages = set(run.definition.lanes) - ({"sync", "relay"} if run.depth == 0 else {"sync"})
        assert spans.groupby("stage")["batches"].sum().to_dict() == dict.fromkeys(stages, 40)
        assert spans["batch"].min() == run.first_batch > 0
        assert 0 < spans["end_ns"].max() <= run.traced_seconds * 1e9 + 50_000
        slack = spans["start_ns"][run.waits["span"]].values - spans["end_ns"][run.waits["waits_for"]].values
        assert len(slack) > 200 and slack.min() >= -50_000  # the host's and the device's clocks
        moving = spans[spans["stage"].isin(["fetch", "read", "write"])]
        assert moving["bytes"].sum() == run.traffic.bytes_moved


def test_redundancy_falls_from_strategy_to_strategy(profile):
    serial, dedup, *_, lookahead = (run.traffic for run in profile.runs)
    assert serial.rows_distinct == dedup.rows_distinct == dedup.rows_updated
    assert serial.rows_read == serial.rows_requested == dedup.rows_requested > 3 * dedup.rows_read
    assert lookahead.rows_read + lookahead.rows_forwarded == dedup.rows_read > lookahead.rows_read


def test_a_measured_profile_survives_its_file(profile, tmp_path):
    profile.save(tmp_path / "p.dgnn")
    loaded = engine.load_profile(tmp_path / "p.dgnn")
    assert loaded.machine == profile.machine and "torch" in loaded.machine.versions
    for run, original in zip(loaded.runs, profile.runs, strict=True):
        assert (run.config, run.losses) == (original.config, original.losses)
        assert run.spans.equals(original.spans)


def test_other_graphs_have_their_own_baseline_and_other_batches_no_loss_gap():
    options = {**QUICK, "steps": 3, "batch_size": [20, 30], "strategy": "dedup"}
    profile = engine.compare(["hubs", "drift"], **options)
    assert [run.baseline for run in profile.runs] == [0, 0, 2, 2]
    assert [run.loss_gap for run in profile.runs] == [0, None, 0, None]
    assert profile.runs[3].label == "dedup, batch size 30, drift"
    first, second = profile.runs[:2]
    assert second.speedup == pytest.approx(1.5 * first.ms_per_step / second.ms_per_step)
    assert set(first.counters["name"]) == {"host_cpu", "host_memory"}
    assert shlex.split(profile.command)[:4] == ["dgnn", "compare", "hubs", "drift"]
    assert "--batch-size=20,30" in profile.command


def test_a_run_that_trains_something_else_is_reported(monkeypatch):
    monkeypatch.setattr(EventStages, "_relay", lambda *_: None)
    profile = engine.compare(GRAPH, strategy=["dedup", "lookahead"], **{**QUICK, "steps": 500})
    assert (profile.runs[1].exact, profile.runs[1].matches) == (True, False)
    assert ["not 500" in profile.warnings[0], "did not train the same" in profile.warnings[1]] == [True, True]


@pytest.mark.parametrize(
    ("events", "steps", "expected"), [(1050, 4, range(300, 700)), (1050, 99, range(1000)), (70, 4, range(70))]
)
def test_the_stretch_is_whole_batches_from_the_middle(events, steps, expected):
    assert stretch(range(events), 100, steps) == expected


@pytest.mark.gpu
def test_the_counter_pass_reads_nvml():
    (run,) = engine.compare("communities", strategy="lookahead", depth=1, repeats=2).runs
    peak = run.counters.groupby("name")["value"].max()
    assert {"gpu_utilisation", "gpu_memory", "gpu_sm_clock", "host_cpu"} <= set(peak.index) <= set(COUNTERS)
    assert (peak > 0).all() and run.counters["seconds"].max() > 2
    watts_by_energy = millijoules_per_step(run) / run.ms_per_step
    assert counter_mean(run, "gpu_power") == pytest.approx(watts_by_energy, rel=0.15)
