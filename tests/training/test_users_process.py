"""A run leaves the caller's process as it was, and is not changed by it."""

import gc
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

import engine
from engine.kernels.precision import current_precision, rounding_to
from tests.support import ROOT
from tests.training.helpers import SMALL, random_graph
from tests.training.users_program import REGIONS

GRAPH = random_graph(events=200)
SPIN_SETTINGS = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="GNU's OpenMP is used on Linux")


@pytest.fixture(scope="module")
def seen():
    settings = {name: value for name, value in os.environ.items() if name not in SPIN_SETTINGS}
    command = [sys.executable, "-m", "tests.training.users_program"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=settings))


@on_linux
def test_on_shared_cores_idle_threads_sleep_though_torch_was_imported_first(seen):
    assert seen["sleeps"] > REGIONS / 2


@on_linux
def test_the_start_method_can_still_be_chosen(seen):
    assert seen["start method"] is None


@on_linux
def test_a_layer_leaves_torchs_threads_alone(seen):
    assert seen["threads"] == 1


@on_linux
def test_a_forked_child_trains_as_its_parent_did(seen):
    assert seen["child"] == pytest.approx(seen["parent"], abs=1e-6)


@on_linux
@pytest.mark.parametrize(
    ("free", "setting", "expected"),
    [
        ([2, 1, 1, 2], {}, ["park_team", "end_team"]),
        ([2, 1.9, 8], {}, []),
        ([1], {"OMP_WAIT_POLICY": "ACTIVE"}, []),
        ([1], {"GOMP_SPINCOUNT": "5000"}, []),
    ],
    ids=["shared for a while", "alone", "own policy", "own count"],
)
def test_threads_spin_on_free_cores_or_where_the_user_says_so(monkeypatch, free, setting, expected):
    from engine.training import spinning

    calls, counts, all_seen = [], iter(free), threading.Event()
    others = set(threading.enumerate())  # among them the watcher of the whole session
    ours, real_count = lambda: threading.current_thread() not in others, spinning._free_cores.count

    def count():
        return (next(counts, None) or all_seen.set() or free[-1]) if ours() else real_count()

    def spy(name):
        real = getattr(spinning.openmp, name)
        monkeypatch.setattr(spinning.openmp, name, lambda: calls.append(name) if ours() else real())

    for name in SPIN_SETTINGS:
        monkeypatch.delenv(name, raising=False)
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(spinning, "_free_cores", SimpleNamespace(count=count))
    spy("park_team"), spy("end_team")
    with spinning.spinning_only_on_free_cores(2):
        assert setting or all_seen.wait(60)
        assert calls == expected


@on_linux
def test_free_cores_are_those_of_ours_that_were_idle_or_worked_for_us(monkeypatch):
    from engine.training import spinning

    now = 0
    idle_shares = (0.25, 1, 0.5)
    monkeypatch.setattr(
        spinning, "time", SimpleNamespace(monotonic=lambda: now, process_time=lambda: now / 2)
    )
    monkeypatch.setattr(spinning, "os", SimpleNamespace(sched_getaffinity=lambda _: {0, 2}))
    times = lambda percpu: [SimpleNamespace(idle=now * share, iowait=0) for share in idle_shares]  # noqa: E731
    monkeypatch.setattr(spinning, "psutil", SimpleNamespace(cpu_times=times))
    cores = spinning._FreeCores()
    assert cores.count() == 0
    now = 4
    assert cores.count() == 0.25 + 0.5 + 0.5


def test_a_comparison_leaves_the_collector_as_it_was(request):
    request.addfinalizer(gc.unfreeze)
    frozen, thresholds = [[]], gc.get_threshold()
    gc.freeze()
    engine.compare(GRAPH, strategy="serial", steps=2, repeats=2, **SMALL)
    assert not any(item is frozen for item in gc.get_objects())
    assert gc.get_threshold() == thresholds


@contextmanager
def switched(setter, value, usual):
    setter(value)
    try:
        yield
    finally:
        setter(usual)


def modes():
    return (
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
        torch.get_float32_matmul_precision(),
    )


@pytest.mark.parametrize(
    "mode",
    [
        lambda: switched(torch.set_default_dtype, torch.float64, torch.float32),
        lambda: switched(torch.set_default_device, "meta", None),
        lambda: switched(torch.set_float32_matmul_precision, "medium", "highest"),
        torch.inference_mode,
        lambda: torch.autocast("cpu"),
    ],
    ids=["dtype", "device", "precision", "inference", "autocast"],
)
def test_the_callers_modes_of_torch_neither_reach_a_run_nor_are_lost(mode):
    def results():
        within = []
        run = engine.train(GRAPH, steps=2, progress=lambda *_: within.append(modes()), **SMALL)
        links = run.model.score_links(GRAPH, [0], [1], device="cpu")
        return run.losses, links["score"].tolist(), within[-1]

    expected = results()
    with mode():
        callers = modes()
        assert results() == expected
        assert modes() == callers


def test_runs_that_overlap_in_two_threads_leave_the_users_thread_count():
    first_inside, second_inside = threading.Event(), threading.Event()
    users = torch.get_num_threads()

    def train(says, wait):
        def progress(fraction, message):
            if message.startswith("Epoch"):
                says.set()
                wait()

        engine.train(GRAPH, steps=1, progress=progress, **SMALL | {"threads": users + 1})

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(train, first_inside, lambda: second_inside.wait(60))
        assert first_inside.wait(60)
        pool.submit(train, second_inside, first.result).result()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == users


def test_a_run_in_another_thread_cannot_change_the_precision_of_this_one():
    entered, done = threading.Event(), threading.Event()

    def other():
        with rounding_to("bf16"):
            entered.set()
            done.wait(60)
            return current_precision()

    with ThreadPoolExecutor(1) as pool:
        with rounding_to("float32"):
            theirs = pool.submit(other)
            entered.wait(0.1)
            ours = current_precision()
        done.set()
    assert (ours, theirs.result(), current_precision()) == ("float32", "bf16", "float32")


def test_a_callback_can_score_in_float32_within_a_rounded_run():
    with rounding_to("bf16"):
        with rounding_to("float32"):
            assert (current_precision(), torch.backends.cuda.matmul.allow_tf32) == ("float32", False)
        assert (current_precision(), torch.backends.cuda.matmul.allow_tf32) == ("bf16", True)
