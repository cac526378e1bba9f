"""Bounds and predictions, against a made-up GPU on which each fix is really applied."""

import json
from functools import partial

import pytest

import engine
from engine.analysis.trace import play
from engine.errors import InputError
from tests.mock_gpu import MockProgram, run_steps
from tests.support import ROOT, dgnn
from tests.traces import LOOP, loop_with_a_slow_loader

STORED = ROOT / "tests" / "profile" / "format1"
SINGLE_LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


@pytest.fixture
def trace_of(tmp_path):
    return lambda program: engine.import_trace(program.save(tmp_path / "trace.json"))


def train(program, kernels=10, us=500, load=0, sync=False, graph=False, size=0, pinned=False, mid_sync=None):
    if load:
        with program.range(SINGLE_LOADER):
            program.python(load)
    if size:
        program.upload(size, pinned, stream=9 if pinned else 7)
    if graph:
        program.graph([us] * kernels)
    else:
        for _ in range(kernels // 2):
            program.mm(us)
        if mid_sync:
            program.read(mid_sync)
        with program.backward():
            for _ in range(kernels // 2):
                program.mm(us)
    if sync:
        program.read()


@pytest.mark.parametrize(
    ("before", "bound", "change", "fix"),
    [
        ({"kernels": 200, "us": 3}, "launches", "cuda-graph", {"graph": True}),
        ({"load": 4000, "sync": True}, "synchronisation", "no-sync", {"sync": False}),
        ({"size": 10**8}, "copies", "overlap-copies", {"pinned": True}),
        ({"size": 10**9}, "copies", "overlap-copies", {"pinned": True}),
        ({}, "compute", "scale:aten::mm=0.5", {"us": 250}),
        ({}, "compute", "scale:gemm=0.001", {"us": 0.5}),
        ({"kernels": 400, "us": 200}, "compute", "scale:gemm=0.01", {"us": 2}),
        ({"load": 50_000, "sync": True}, "host", "scale:data loader=0.1", {"load": 5000}),
        (
            {"load": 4000, "size": 10**7, "sync": True},
            "synchronisation",
            "no-sync,overlap-copies",
            {"sync": False, "pinned": True, "load": 4000 + 1250},
        ),
        (
            {"kernels": 200, "us": 3, "mid_sync": "aten::item"},
            "launches",
            "cuda-graph,no-sync",
            {"graph": True},
        ),
    ],
)
def test_a_prediction_is_what_the_fix_gives(trace_of, before, bound, change, fix):
    program = run_steps(train, steps=8, **before)
    found = engine.explain(trace := trace_of(program))
    assert (found.bound, found.ms_per_step) == (bound, pytest.approx(program.ms_per_step, rel=0.01))
    assert found.ms_per_step == pytest.approx(found.profiled_ms_per_step, rel=0.01)
    assert sum(found.critical_path.values()) == pytest.approx(found.ms_per_step)
    fixed = run_steps(train, steps=8, **before | fix).ms_per_step
    assert engine.predict(trace, change=change).ms_per_step == pytest.approx(fixed, rel=0.06)


def test_a_long_trace_is_played_by_compiled_code_to_the_same_times(trace_of, monkeypatch):
    trace = trace_of(run_steps(train, load=4000, sync=True))
    plain = engine.predict(trace, change="no-sync").timeline
    monkeypatch.setattr(play, "_WORTH_COMPILING", 0)
    assert engine.predict(trace, change="no-sync").timeline.end.tolist() == plain.end.tolist()


def test_advice_is_ranked_takes_the_commands_form_and_is_absent_where_nothing_gains(trace_of):
    assert engine.explain(trace_of(run_steps(train))).advice == []
    advice = engine.explain(trace := trace_of(run_steps(train, load=20_000, sync=True))).advice
    assert [each.change.partition("=")[0] for each in advice] == ["scale:data loader", "no-sync"]
    assert "num_workers=8" in advice[0].code and "aten::item" in advice[1].title
    assert [engine.predict(trace, change=each.change).ms_per_step for each in advice] == [
        each.ms_per_step for each in advice
    ]


@pytest.mark.parametrize(("size", "handover_ms"), [(0, 0.4), (26 * 10**6, 10.4)])
def test_a_batch_from_a_worker_is_not_free(trace_of, size, handover_ms):
    found = engine.explain(trace := trace_of(run_steps(train, load=20_000, sync=True, size=size)))
    free = engine.predict(trace, change="scale:data loader=0").ms_per_step
    assert found.advice[0].ms_per_step == pytest.approx(free + handover_ms, rel=0.01)


@pytest.mark.parametrize(
    ("options", "change", "reason"),
    [
        ({"mid_sync": "aten::item"}, "cuda-graph", "amid the step's kernels, in aten::item. Remove it"),
        ({"mid_sync": "aten::nonzero"}, "no-sync", "aten::nonzero are the operators' own"),
        ({"graph": True}, "cuda-graph", "CUDA graph already"),
        ({}, "no-sync", "never waits"),
        ({"size": 10**7}, "no-sync", "only for uploads"),
        ({}, "overlap-copies", "no step copies"),
        ({}, "scale:aten::m=2", "Did you mean 'aten::mm'"),
        ({}, "scale:gemm=-1", "is no scale"),
        ({}, "scale:gemm=nan", "is no scale"),
        ({}, "cuda-graphs", "Did you mean 'cuda-graph'"),
    ],
)
def test_a_change_that_cannot_apply_says_why(trace_of, options, change, reason):
    with pytest.raises(InputError, match=reason):
        engine.predict(trace_of(run_steps(train, **options)), change=change)


def test_a_loop_that_loads_its_own_batches_pays_for_pinning_them(trace_of):
    trace = trace_of(run_steps(train, us=10, load=4000, size=10**7))
    assert engine.predict(trace, change="overlap-copies").speedup == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("waits", "advised"), [([300] * 4, False), ([20_000, 300, 300, 300], True)])
def test_more_workers_are_advised_for_waiting_and_not_for_receiving(trace_of, waits, advised):
    def step(program):
        with program.range(SINGLE_LOADER.replace("SingleProcess", "MultiProcessing")):
            program.python(waits[program.number % 4])
        program.python(1000)

    assert bool(engine.explain(trace_of(run_steps(step, steps=9))).advice) == advised


def test_a_graph_needs_one_shape(trace_of):
    with pytest.raises(InputError, match="different kernels or grids"):
        engine.predict(
            trace_of(run_steps(lambda program: program.mm(5, grid=program.number + 1))), change="cuda-graph"
        )


@pytest.mark.parametrize(
    ("options", "cause", "ms"),
    [
        ({"load": 50_000, "sync": True}, "data loader", 50),
        ({"load": 3000, "sync": True}, "data loader", 3),
        ({"sync": True}, "a sync in aten::item", 0.023),
        ({"size": 10**8}, "a pageable copy in aten::to", 0.025),
        ({"kernels": 200, "us": 3}, "launches", 1.4),
    ],
)
def test_idle_time_has_its_cause(trace_of, options, cause, ms):
    idle = engine.explain(trace_of(run_steps(train, **options))).idle
    assert next(iter(idle.items())) == (cause, pytest.approx(ms, rel=0.25))


def two_streams(program, side, recorded):
    program.mm(1000)
    program.wait_stream(9, 7, recorded)
    program.mm(side, name="side", stream=9)
    program.mm(2000)
    program.wait_stream(7, 9, recorded)
    program.mm(1000)


@pytest.mark.parametrize("recorded", [True, False])
def test_a_wait_between_streams_that_held_nothing_up_does_after_a_change(trace_of, recorded):
    found = engine.predict(
        trace_of(run_steps(two_streams, side=500, recorded=recorded)), change="scale:side=10"
    )
    assert found.ms_per_step == pytest.approx(
        run_steps(two_streams, side=5000, recorded=recorded).ms_per_step, rel=0.01
    )
    assert any("Inferred" in each for each in found.assumptions) != recorded


def run_ranks(folder, loads, clock=0, on_gpu=True):
    """Each step ends with an all-reduce of 1 ms, which every rank waits for."""
    ranks = [MockProgram(rank, clock * rank) for rank in range(len(loads))]
    for _ in range(6):
        end = max(program.now + load for program, load in zip(ranks, loads, strict=True)) + 3000
        for program, load in zip(ranks, loads, strict=True):
            with program.step():
                with program.range(f"prepare {'ab'[program.rank]}"):
                    program.python(load)
                if on_gpu:
                    program.mm(1970)
                    program.kernel(partial(max, end), "ncclDevKernel_AllReduce")
                    program.read()
                else:
                    with program.operator("aten::mm"):
                        program.python(1980)
                    program.emit("user_annotation", "gloo:all_reduce", program.now, end, thread=3)
                    program.now = end + 20
    for program in ranks:
        program.save(folder / f"rank{program.rank}.json")
    return ranks[0].ms_per_step


@pytest.mark.parametrize(("clock", "on_gpu"), [(0, True), (10**7, True), (0, False)])
def test_the_path_crosses_to_the_slower_rank(tmp_path, clock, on_gpu):
    real = run_ranks(tmp_path, [2000, 9000], clock, on_gpu)
    found = engine.explain(trace := engine.import_trace(tmp_path))
    assert found.ms_per_step == pytest.approx(real, rel=0.01) and "prepare a" not in found.critical_path
    assert found.verdict.endswith("on rank 1, for which the others wait.")
    assert found.critical_path["prepare b"] == pytest.approx(9, rel=0.01)
    assert found.critical_path["communication"] == pytest.approx(1, rel=0.05)
    assert found.idle.get("a slower rank") == (pytest.approx(3.5, rel=0.01) if on_gpu else None)
    assert engine.predict(trace, change="scale:prepare a=0").speedup == pytest.approx(1, rel=0.01)
    assert engine.predict(trace, change="scale:prepare b=0").ms_per_step == pytest.approx(
        run_ranks(tmp_path, [2000, 0], clock, on_gpu), rel=0.01
    )


def test_the_profilers_cost_is_taken_from_the_host_and_may_move_the_bound(trace_of):
    trace = trace_of(run_steps(train, kernels=200, us=6))
    assert engine.explain(trace).bound == "launches"
    trace.unprofiled_ms = 1.51
    found = engine.explain(trace)
    assert (found.bound, found.ms_per_step) == ("compute", pytest.approx(1.51, rel=0.01))
    assert found.profiled_ms_per_step == pytest.approx(2.0, rel=0.02)


def test_a_loop_with_a_slow_loader_and_no_gpu_is_told_so_first(trace_of):
    def step(program):
        with program.range(SINGLE_LOADER), program.operator("aten::stack"):
            program.python(9000)
        with program.operator("aten::mm"):
            program.python(980)

    found = engine.explain(trace_of(run_steps(step)))
    assert (
        found.verdict == "The data loader is the bound: waiting for batches takes 90% of each 10.0 ms step."
    )
    assert "outside every range and operator takes 93%" in engine.explain(loop_with_a_slow_loader()).verdict


def test_a_compiled_step_is_blamed_on_what_it_runs(trace_of):
    def step(program):
        with program.operator("Torch-Compiled Region: 0/0"), program.operator("CompiledFunction"):
            program.mm(900)

    assert list(engine.explain(trace_of(run_steps(step))).critical_path) == ["aten::mm", "launches"]


def test_steps_are_found_by_the_optimiser_or_not_at_all(trace_of):
    program = MockProgram()
    program.mm(100)
    assert engine.explain(trace_of(program)).ms_per_step is None
    for _ in range(5):
        train(program)
        with program.range("Optimizer.step#SGD.step"):
            program.mm(100)
    assert engine.explain(trace_of(program)).ms_per_step == pytest.approx(5.11, rel=0.01)


def test_nsights_export_has_waits_and_a_trace_stored_without_them_says_so():
    found = engine.explain(engine.import_trace(LOOP))
    assert found.bound == "launches" and "a sync in cudaStreamSynchronize" in found.idle
    stored = engine.explain(STORED / "trace.dgnn")
    assert (stored.critical_path, stored.gpus) == ({}, found.gpus)
    assert "not the calls that launched it" in stored.notes[-1]
    with pytest.raises(InputError, match="Import it again"):
        engine.predict(STORED / "trace.dgnn", change="no-sync")


def test_the_commands_put_a_prediction_beside_what_happened(tmp_path):
    for name, sync in (("before", True), ("after", False)):
        file = run_steps(train, load=4000, sync=sync).save(tmp_path / f"{name}.json")
        assert "is the bound" in dgnn("import", file, "--out", tmp_path / f"{name}.dgnn").stdout
    before, after = tmp_path / "before.dgnn", tmp_path / "after.dgnn"
    predicted = json.loads(
        dgnn("predict", before, "--change", "no-sync", "--against", after, "--json").stdout
    )
    assert predicted["ms_per_step"] == pytest.approx(5.01, rel=0.01) and abs(predicted["error"]) < 0.01

    explained = json.loads(dgnn("explain", after, "--against", before, "--json").stdout)["trace"]
    assert (explained["bound"], explained["gpus"][0]["communication_ms"]) == ("compute", 0)
    assert explained["difference"]["causes"][0]["cause"] == "data loader"
    assert "aten::item" in dgnn("explain", after, "--against", before).stdout
    refused = dgnn("predict", before, "--depth", "2")
    assert refused.returncode == 2 and "--depth is for a comparison" in refused.stderr
