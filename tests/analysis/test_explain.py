"""The critical path, idle causes, verdicts and differences, on invented and on recorded traces."""

import dataclasses
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import engine
from engine.analysis.timeline.controls import Controls
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.difference import step_difference
from engine.analysis.timeline.explain import explain_run
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import ms_words, span_words
from engine.analysis.timeline.verdict import run_verdict
from engine.cli.main import build
from engine.profile.profile import Profile
from engine.profile.run import SPAN_COLUMNS, WAIT_COLUMNS, Machine, table
from engine.report import follow
from engine.strategies.strategy import Edge
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import HOSTILE, made_up_profile, made_up_snapshot_profile, made_up_worker_profile
from tests.support import ROOT

RECORDED = ROOT / "workbench" / "recorded" / "tgn.dgnn"


def by_hand(spans, waits=(), wall=None, strategy=("lookahead", 1), **config):
    """`spans` lists (stage, batch, worker, start, end), in ms."""
    (run,) = made_up_profile(runs=[strategy], steps=1, gpu=None).runs
    rows = [
        (number, stage, batch, 1, run.definition.lanes[stage], worker, start * 10**6, end * 10**6, 0, 0)
        for number, (stage, batch, worker, start, end) in enumerate(spans)
    ]
    run.spans, run.waits = table(SPAN_COLUMNS, rows), table(WAIT_COLUMNS, waits)
    run.traced_seconds = (wall or max(span[-1] for span in spans)) / 1e3
    run.config = dataclasses.replace(run.config, **config)
    return run


def alone(run, cores=8):
    machine = Machine("Made-up CPU", cores, "Made-up GPU", "Linux", {})
    return Profile(runs=[run], machine=machine, created="", command="", warnings=[])


def explained(run):
    return explain_run(run, alone(run))


def position(run, stage, batch):
    return int(np.flatnonzero((run.spans["stage"] == stage) & (run.spans["batch"] == batch))[0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: engine.load_profile(RECORDED),
        lambda: engine.load_profile(ROOT / "tests" / "profile" / "format1" / "compare.dgnn"),
        lambda: made_up_worker_profile(strategy=["serial", "hierarchical", "stale"], workers=[1, 3]),
        made_up_snapshot_profile,
    ],
)
def test_the_path_and_every_lane_sum_to_the_wall_time(make):
    profile = make()
    for run, found in zip(profile.runs, engine.explain(profile), strict=True):
        wall = pytest.approx(run.traced_seconds * 1e3, rel=0.01)
        assert sum(found.critical_path.values()) == wall
        assert len(found.idle) == len(run.spans.groupby(["worker", "lane"]))
        for lane, idle in found.idle.items():
            assert found.busy[lane] + sum(idle.values()) == wall
        # The sums would hold, too, if all were put down to the causes that take what is left.
        assert sum(found.critical_path.get(stage, 0) for stage in run.definition.lanes) > 0.85 * found.wall_ms


def test_each_gap_gets_its_cause():
    spans = [
        *[("fetch", 0, 0, 0, 2), ("update", 0, 0, 3, 4), ("backward", 0, 0, 4, 10), ("fetch", 1, 0, 2, 3)],
        *[("update", 1, 0, 10, 11), ("fetch", 2, 0, 11, 16), ("update", 2, 0, 18, 19)],
    ]
    run = by_hand(spans, [(1, 0), (4, 3), (5, 2), (6, 5)], wall=20)
    found = explained(run)
    assert found.critical_path == {
        "fetch": 7,
        "update": 2,
        "backward": 6,
        "host launching": 4,
        "start and drain": 1,
    }
    assert found.busy == {"fetch": 8, "compute": 9}
    assert found.idle == {
        "fetch": {"full pipeline": 7, "host launching": 1, "start and drain": 4},
        "compute": {"waiting for fetch": 5, "host launching": 2, "start and drain": 4},
    }
    assert "is fetch (loading the batch's features): 35% of its time, or 7 ms." in found.verdict
    assert "idle for 7 ms: a full pipeline, until backward of batch 0 ended" in " ".join(
        follow.span_story(run, 5)
    )
    assert "is not on the critical path" in follow.span_story(run, 3)[0]
    assert follow.awaited_table(run, 6).to_numpy().tolist() == [
        ["fetch of batch 2", "the result", 2],
        ["update of batch 1", "its lane", 7],
    ]


def test_the_path_crosses_to_the_worker_that_enters_last():
    spans = [("embed", 0, 0, 0, 2), ("sync", 0, 0, 2, 9), ("step", 0, 0, 9, 11)]
    spans += [("backward", 0, 1, 0, 8), ("sync", 0, 1, 8, 9), ("step", 0, 1, 9, 10)]
    found = explained(by_hand(spans, workers=2, partition="range"))
    assert found.critical_path == {"backward": 8, "sync": 1, "step": 2}
    assert found.idle == {
        "worker 0: compute": {"slower worker": 6},
        "worker 1: compute": {"start and drain": 1},
    }
    assert "27% of their time waiting for each other, mostly for worker 1" in found.verdict
    assert "--partition balanced" in found.verdict


def test_each_chunk_is_a_collective_of_its_own():
    spans = [("read", 0, 0, 0, 2), ("read", 0, 0, 2, 7), ("read", 0, 1, 1, 2), ("read", 0, 1, 6, 7)]
    assert run_timeline(by_hand(spans, workers=2)).straggler.tolist() == [2, 3, 2, 3]


def test_a_wait_is_followed_through_a_stage_that_has_no_span():
    run = by_hand([("embed", 0, 0, 0, 1), ("read", 1, 0, 0, 6), ("update", 1, 0, 6, 7)])
    edges = (Edge("relay", "read"), Edge("update", "relay"))
    run.definition = dataclasses.replace(run.definition, edges=edges)
    assert explained(run).idle["compute"] == {"waiting for read": 5}
    assert critical_path(run_timeline(run)).parts == {"read": 6, "update": 1}


def awaited_by_graph(run, first):
    """The spans that the CUDA graph which begins with batch `first` can wait for."""
    batches = {"plan": first, "step": first - 1 - run.depth, "fetch": first - 1}
    return {stage: position(run, stage, batch) for stage, batch in batches.items()}


def test_under_replay_a_graph_waits_for_its_plan_and_for_the_graph_before():
    runs = [run for run in engine.load_profile(RECORDED).runs if run.strategy == "lookahead"]
    assert len(runs) == 3
    for run in runs:
        plans, ends, blockers = run.spans[run.spans["stage"] == "plan"], run.spans["end_ns"], set()
        for first in plans["batch"].to_numpy()[1:]:
            stage, last = max(awaited_by_graph(run, first).items(), key=lambda each: ends.iloc[each[1]])
            assert run_timeline(run).blocker[position(run, "fetch", first)] == last
            blockers.add(stage)
        assert (explained(run).idle["fetch"].get("previous CUDA graph", 0) > 0) == ("step" in blockers)


@pytest.mark.parametrize("stage", ["plan", "step", "fetch"])
def test_whichever_of_them_ends_last_holds_the_graph_back(stage):
    """Which does so in a recording is chance, so each is made to."""
    run = next(run for run in engine.load_profile(RECORDED).runs if run.strategy == "lookahead")
    first = run.spans["batch"][run.spans["stage"] == "plan"].iloc[-1]
    held, late = position(run, "fetch", first), awaited_by_graph(run, first)[stage]
    run.spans.loc[run.spans.index[late], "end_ns"] = run.spans["start_ns"].iloc[held]
    assert run_timeline(run).blocker[held] == late


def test_waits_that_go_round_or_name_no_span_do_no_harm():
    run = by_hand([("fetch", 0, 0, 0, 2), ("update", 0, 0, 2, 3)], [(0, 1), (1, 0), (1, 1), (1, 9), (9, 0)])
    assert critical_path(run_timeline(run)).parts == {"fetch": 2, "update": 1}


def test_a_run_without_spans_says_so():
    run, other = made_up_profile().runs[:2]
    assert explained(run).bound
    run.spans, run.waits, run.traced_seconds = run.spans[:0], run.waits[:0], None
    found = explained(run)
    assert (found.wall_ms, found.critical_path, found.idle, found.bound) == (None, {}, {}, None)
    assert "has no timeline" in found.verdict
    assert step_difference(run, other).parts == {"not traced": other.ms_per_step - run.ms_per_step}


GPU = {"device": "cuda:0", "replay": "on"}


@pytest.mark.parametrize(
    ("stage", "strategy", "config", "cores", "advice"),
    [
        ("backward", "dedup", {"device": "cuda:0"}, 8, "--replay on"),
        ("backward", "dedup", {"device": "cuda:0", "workers": 2, "backend": "nccl"}, 8, "--replay on"),
        ("backward", "dedup", {"device": "cuda:0", "workers": 2, "backend": "gloo"}, 8, "a larger --batch"),
        ("backward", "dedup", GPU | {"kernels": "reference"}, 8, "--kernels fused"),
        ("backward", "dedup", GPU | {"model": "tgcn"}, 8, "a smaller --dim"),
        ("backward", "dedup", {"threads": 2}, 8, "more --threads"),
        ("backward", "dedup", {}, 8, "--device cuda"),
        ("read", "serial", {}, 8, "--strategy dedup"),
        ("read", "dedup", {}, 8, "--strategy lookahead"),
        ("read", "dedup", {"threads": 1}, 1, "--device cuda"),
        ("read", "microbatch", GPU, 8, "--strategy lookahead"),
        ("read", "lookahead", GPU | {"placement": "host"}, 8, "--placement device"),
        ("read", "lookahead", {"workers": 2}, 8, "fewer --workers"),
        ("plan", "lookahead", GPU, 8, "more --steps"),
        ("relay", "lookahead", GPU, 8, "--depth 0"),
        ("sync", "lookahead", {"workers": 2}, 8, "--strategy hierarchical"),
        ("sync", "hierarchical", {"workers": 2}, 8, "a larger --batch-size"),
    ],
)
def test_advice_fits_the_run(stage, strategy, config, cores, advice):
    run = by_hand([(stage, 0, 0, 0, 9)], strategy=(strategy, 1), **config)
    assert run_verdict(run, alone(run, cores), Controls(has_gpu=True)).advice[0].startswith(f"Try {advice}")


def test_more_depth_is_advised_only_for_a_lane_with_time_to_spare():
    for fetch_ms, advised in ((5, True), (50, False)):
        run = by_hand([("fetch", 0, 0, 0, fetch_ms), ("update", 0, 0, fetch_ms, fetch_ms + 4)], [(1, 0)])
        assert ("--depth 2" in explained(run).verdict) == advised


def test_the_parts_of_a_difference_sum_to_it_across_profiles():
    serial, dedup, *_ = made_up_profile().runs
    difference = step_difference(serial, dedup)
    changed = {cause: ms for cause, ms in difference.parts.items() if abs(ms) > 1e-9}
    assert changed.pop("tracing and noise") > 0
    assert changed == pytest.approx({"fetch": -0.8, "read": -1.2, "update": -1.6})
    assert "saves 1.6 ms in update (updating node memory), 1.2 ms in read (" in difference.summary

    for run in engine.load_profile(RECORDED).runs:
        across = step_difference(dedup, run)
        assert across.total == pytest.approx(run.ms_per_step - dedup.ms_per_step)
        assert "steps differ in size" in across.summary


def test_a_batch_is_followed_across_lanes_and_workers():
    run = made_up_worker_profile(strategy=["lookahead"], workers=[2]).runs[0]
    chosen = position(run, "embed", 45)
    followed = run.spans.iloc[follow.batch_spans(run, chosen)]
    assert sorted(followed["stage"]) == sorted(2 * list(run.definition.lanes))
    assert set(followed.index[followed["stage"] != "plan"]) <= set(
        follow.batch_window(run, chosen).panels[0].spans.index
    )
    assert span_words(run, chosen) == "embed of batch 45 on worker 0"


def test_times_keep_three_digits():
    assert [ms_words(ms) for ms in (0.00004321, 0.5, 100, 12345)] == [
        "0.000043 ms",
        "0.5 ms",
        "100 ms",
        "12,300 ms",
    ]


def dgnn(*arguments):
    return CliRunner().invoke(build(), ["explain", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_command_prints_json_and_text(tmp_path):
    profile = made_up_profile(labels=["serial", "[red]b[/]", HOSTILE, "d"])
    profile.save(path := tmp_path / "p.dgnn")
    runs = json.loads(dgnn(path, "--json"))["runs"]
    assert runs == [dataclasses.asdict(found) for found in engine.explain(path)]
    assert {"strategy", "depth", "wall_ms", "critical_path", "idle", "label", "busy", "verdict"} <= set(
        runs[0]
    )

    text = " ".join(dgnn(path, "--run", 2, "--against", "serial").split())
    assert text.startswith("2. [red]b[/] The largest part of a step is backward")
    assert "update 2.000 0.400 -1.600" in text
    (contrasted,) = json.loads(dgnn(path, "--run", "d", "--against", 1, "--json"))["runs"]
    assert contrasted["difference"] == step_difference(profile.runs[0], profile.runs[3]).parts
    with pytest.raises(engine.InputError, match=r"(?s)no run '5'.*4\. d"):
        dgnn(path, "--run", 5)


@pytest.mark.parametrize(
    ("given", "message"), [(made_up_kernel_profile, "'kernels'.*dgnn compare"), (list, "Give a profile")]
)
def test_what_is_no_comparison_is_refused(given, message):
    with pytest.raises(engine.InputError, match=message):
        engine.explain(given())


def test_a_recorded_loop_is_explained_with_its_ranges(tmp_path):
    with engine.record(path := tmp_path / "loop.dgnn") as recorder:
        for batch in range(3):
            with recorder.stage("[b]load", batch=batch):
                pass
    assert "The host is the bound" in (text := " ".join(dgnn(path).split()))
    assert "[b]load 3" in text
    printed = json.loads(dgnn(path, "--json"))
    assert printed["runs"] == []
    assert {row["range"]: row["calls"] for row in printed["trace"]["ranges"]} == {
        "[b]load": 3,
        "(no range)": 0,
    }
