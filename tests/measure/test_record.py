import sys
import threading
import time

import numpy as np
import pytest

import engine
from engine.analysis.trace.summary import summarise
from engine.errors import InputError
from tests.profiles import HOSTILE


@pytest.fixture
def path(tmp_path):
    return tmp_path / "loop.dgnn"


def on_host(path):
    """An earlier test may have started CUDA."""
    return engine.load_profile(path).spans.query("kind == 'range'")


def test_stages_nest_and_each_thread_has_a_lane(path):
    def load(batch):
        with recorder.stage(HOSTILE, batch=np.int64(batch)):
            time.sleep(0.002)

    with engine.record(path) as recorder:
        for i in range(2):
            with recorder.stage("step", batch=i), recorder.stage("forward"):
                (thread := threading.Thread(target=load, args=(i,), name="loader")).start()
                thread.join()
    spans = on_host(path)
    assert list(spans["stage"]) == ["step", "forward", HOSTILE] * 2
    assert list(spans["parent"].fillna(-1)) == [-1, 0, -1, -1, 3, -1]
    assert list(spans["batch"].fillna(-1)) == [0, -1, 0, 1, -1, 1]
    assert spans["lane"].nunique() == 3
    assert (spans["end_ns"] - spans["start_ns"]).min() >= 2e6


@pytest.mark.filterwarnings("ignore:The budget")
@pytest.mark.parametrize(("max_spans", "outside_ms"), [(99, 186), (2, 0)])
def test_the_wait_for_the_first_batch_counts_and_stages_left_out_do_not(
    path, monkeypatch, max_spans, outside_ms
):
    clock = [1]
    monkeypatch.setattr(time, "perf_counter_ns", lambda: clock[0] * 10**6)
    monkeypatch.delitem(sys.modules, "torch.cuda", raising=False)
    with engine.record(path, max_spans=max_spans) as recorder:
        for _ in range(2):
            clock[0] += 93
            for name in ("forward", "backward"):
                with recorder.stage(name):
                    clock[0] += 3
    ranges = summarise(engine.load_profile(path)).ranges
    assert ranges.loc[ranges["range"] == "(no range)", "own_ms"].sum() == outside_ms


def test_a_loop_that_raises_is_saved(path):
    with pytest.raises(KeyboardInterrupt), engine.record(path) as recorder, recorder.stage("forward"):
        raise KeyboardInterrupt
    assert list(on_host(path)["stage"]) == ["forward"]
    assert "KeyboardInterrupt" in engine.load_profile(path).warnings[0]


def test_a_failed_save_does_not_hide_the_loops_error(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    with pytest.raises(ZeroDivisionError) as caught, engine.record(folder / "loop.dgnn") as recorder:
        with recorder.stage("forward"):
            folder.rmdir()
        raise ZeroDivisionError
    assert "does not exist" in caught.value.__notes__[0] and len(recorder.profile.spans)


def test_the_budget_is_kept_and_said(path):
    with pytest.warns(UserWarning, match="budget of 4 spans"), engine.record(path, max_spans=4) as recorder:
        for i in range(9):
            with recorder.stage("step", batch=i):
                pass
    profile = engine.load_profile(path)
    assert len(profile.spans) == 4 and f"last {9 - len(on_host(path))} stages" in profile.warnings[0]


def test_an_open_stage_and_an_empty_loop_are_said(path):
    with pytest.warns(UserWarning, match="still open"), engine.record(path) as recorder:
        (stage := recorder.stage("loading")).__enter__()
    stage.__exit__(None, None, None)
    assert list(on_host(path)["stage"]) == ["loading"]
    with pytest.warns(UserWarning, match="No stage"), engine.record(path):
        pass
    assert summarise(engine.load_profile(path)).sentences == []


def test_mistakes_are_refused_at_once(path):
    with pytest.raises(InputError, match="does not exist"), engine.record(path / "loop.dgnn"):
        pytest.fail("the loop began")
    for arguments in [(3,), ("",), ("step", [1]), ("step", 2**63)]:
        with pytest.raises(InputError, match="must be"), engine.record(path) as r, r.stage(*arguments):
            pytest.fail("the stage began")


@pytest.mark.gpu
def test_streams_are_timed_without_waiting_and_a_capture_survives(path):
    import torch

    side, graph, count = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
    count += 1
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with pytest.warns(UserWarning, match="capture"), engine.record(path) as recorder:
        with recorder.stage("long", batch=0):
            torch.cuda._sleep(1_500_000_000)  # cycles: most of a second
        assert not torch.cuda.current_stream().query()
        with torch.cuda.stream(side), recorder.stage("side"):
            torch.cuda._sleep(1_000_000)
        with recorder.stage("capture"), torch.cuda.graph(graph), recorder.stage("captured"):
            count += 1
        with recorder.stage("replay"):
            graph.replay()
    assert count.item() == 2
    profile = engine.load_profile(path)
    spans = profile.spans.assign(ns=profile.spans["end_ns"] - profile.spans["start_ns"])
    host, device = (spans[spans["kind"] == kind].set_index("stage") for kind in ("range", "device"))
    assert list(device.index) == ["long", "side", "capture", "replay"] and "captured" in host.index
    assert device["ns"]["long"] > 3e8 > host["ns"]["long"]
    assert device["lane"]["side"] != device["lane"]["long"] == device["lane"]["replay"]
    assert list(device["parent"]) == list(host["span"][device.index])
    # The clocks agree: no stream reaches a stage before the host does, and an idle one does so at once.
    lag = device["start_ns"] - host["start_ns"][device.index]
    assert lag.min() > -2e5 and lag["long"] < 5e7
    assert profile.machine.gpu == torch.cuda.get_device_name()
