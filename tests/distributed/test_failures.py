import re
import subprocess
import sys
import time

import psutil
import pytest

import engine
from engine.analysis.compare.speedups import speedup
from engine.errors import TrainingError
from tests.distributed.tasks import faulty, in_workers, trained
from tests.support import ROOT
from tests.training.helpers import SMALL, random_graph


def workers_of(parent):
    return [child for child in parent.children() if "engine.distributed.main" in child.cmdline()]


@pytest.mark.parametrize(
    ("fault", "stage", "message"),
    [
        ("dies", "embed", "Worker 1 died with signal 9"),
        ("raises", "fetch", "(?s)Worker 1 failed: .*planted"),  # while its compute lane waits in a collective
        ("sticks", "embed", r"Worker 1 hung: worker 0 waited \d+ s in \w+.*--timeout"),
        ("freezes", "update", "Worker 1 died or froze"),
    ],
)
def test_a_failing_worker_is_named_and_none_is_left(tmp_path, fault, stage, message):
    note, waits = tmp_path / "when", fault in ("sticks", "freezes")
    options = {**SMALL, "workers": 2, "timeout": 3 if waits else 300}
    with pytest.raises(TrainingError, match=message):
        in_workers(faulty, 2, random_graph(), fault=fault, stage=stage, note=str(note), options=options)
    assert time.time() - float(note.read_text()) < 30
    assert not workers_of(psutil.Process())


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("dies", "Worker 1 died with signal 9"),
        ("sticks", r"Worker 1 hung: worker \d waited \d+ s"),
        ("freezes", "Worker 1 died or froze"),
    ],
)
def test_under_replay_too_and_its_checkpoint_resumes(tmp_path, fault, message):
    whole = {**SMALL, "workers": 2, "device": "cuda", "backend": "nccl", "model": "jodie", "steps": 60}
    kept, note = whole | {"checkpoint": str(tmp_path / "kept"), "checkpoint_every": 0}, tmp_path / "when"
    job = {
        "fault": fault,
        "stage": "replay",
        "batch": 30,
        "note": str(note),
        "options": kept | {"timeout": 10},
    }
    with pytest.raises(TrainingError, match=message):
        in_workers(faulty, 2, random_graph(), share_a_gpu=True, **job)
    assert time.time() - float(note.read_text()) < 30
    assert not workers_of(psutil.Process()) and engine.load_model(tmp_path / "kept").config.replay == "on"
    if fault == "sticks":
        resumed, expected = in_workers(
            trained, 2, random_graph(), share_a_gpu=True, runs=[kept | {"resume": True}, whole]
        )
        assert resumed == expected


def test_a_comparison_starts_its_workers_again_without_the_run_that_failed():
    options = {**SMALL, "workers": 2, "steps": 2, "repeats": 2, "strategy": "dedup"}
    with pytest.raises(TrainingError, match="Worker 1 failed: The stage embed failed") as raised:
        engine.compare(random_graph(), model=["tests.distributed.tasks:FailingOnWorker1", "jodie"], **options)
    profile = raised.value.profile
    assert [(run.config.model, len(run.spans) > 0) for run in profile.runs] == [("jodie", True)]
    assert any(
        "FailingOnWorker1 failed. Worker 1 failed: The stage embed" in text for text in profile.warnings
    )
    assert "planted" in str(raised.value) and "planted" not in str(profile.warnings)
    assert not workers_of(psutil.Process())


def test_stopped_workers_keep_every_finished_round_with_its_timelines():
    finished = []

    def stop_in_a_later_round(fraction, message):
        if (found := re.search(r"round (\d+)", message)) and int(found[1]) > 3:
            finished.append(int(found[1]) - 1)
            raise KeyboardInterrupt

    options = {**SMALL, "workers": 2, "steps": 2, "repeats": 1000, "strategy": ["serial", "dedup"]}
    with pytest.raises(KeyboardInterrupt) as raised:
        engine.compare(random_graph(), progress=stop_in_a_later_round, **options)
    profile = raised.value.profile
    serial, dedup = profile.runs
    assert len(serial.seconds) == len(dedup.seconds) >= finished[0]
    assert f"with {len(serial.seconds)} of 1000 repeats, and timelines for 2." in profile.warnings[0]
    rates = ([1 / seconds for seconds in run.seconds] for run in profile.runs)
    assert (dedup.speedup, *dedup.interval) == pytest.approx(speedup(*rates))
    assert set(dedup.spans["worker"]) == {0, 1} and dedup.matches


def test_a_worker_can_watch_its_launcher_before_torch_has_loaded():
    code = "import sys, engine.distributed.main; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_workers_end_when_their_launcher_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [
        sys.executable,
        "-m",
        "engine",
        "train",
        "hubs",
        "--workers=2",
        "--epochs=1000",
        "--device=cpu",
    ]
    with subprocess.Popen(command, cwd=ROOT) as launcher:
        while len(workers := workers_of(psutil.Process(launcher.pid))) < 2:
            assert launcher.poll() is None
            time.sleep(0.1)
        launcher.kill()
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert not list(tmp_path.glob("dgnn-workers-*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tgcn", "workers": 2}, "--workers has no meaning for tgcn"),
        ({"model": "tgcn", "strategy": "stale"}, "this model has none"),
        ({"workers": 2, "backend": "nccl"}, "NCCL needs a GPU for each of the 2 workers"),
        ({"workers": 0}, "--workers must be a whole number from 1"),
    ],
)
def test_what_workers_cannot_do_is_refused_before_any_starts(options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.train("hubs", device="cpu", **options)
