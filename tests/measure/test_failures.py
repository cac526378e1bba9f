import contextlib
import errno
import itertools
import os
import resource
import signal
import sys
import tempfile

import numpy as np
import psutil
import pytest
import torch

import engine
from engine.cli import main as cli
from engine.errors import TrainingError
from engine.measure import clocks
from engine.measure.schedule_trial import ScheduleTrial
from engine.measure.trial import Trial
from engine.models.jodie import JODIE
from engine.profile.profile import Profile
from engine.training.events.event_stages import EventStages
from tests.support import ROOT
from tests.training.helpers import random_graph

SMALL = {"dim": 8, "batch_size": 20, "threads": 1, "device": "cpu", "steps": 3, "repeats": 3, "depth": 1}
ARGUMENTS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
GRAPH = random_graph(events=300)
EARLIER = (ROOT / "tests" / "profile" / "format1" / "compare.dgnn").read_bytes()
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@pytest.fixture
def dgnn(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit code and its messages."""
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in SIGNALS}

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dgnn", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, capsys.readouterr().err

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


def in_timed_pass(monkeypatch, number, act):
    """Call `act` in a stage of the comparison's timed pass of that number, from 0."""
    time, embed, passes = Trial.time, EventStages._embed, []

    def counted(self):
        passes.append(self)
        time(self)

    def acting(self, plan, batch):
        if len(passes) == number + 1 and batch == 1 and self is passes[-1].trainer.stages:
            passes.append(None)
            act()
        embed(self, plan, batch)

    monkeypatch.setattr(Trial, "time", counted)
    monkeypatch.setattr(EventStages, "_embed", acting)


@pytest.mark.parametrize(
    ("number", "at", "kept", "rounds"),
    [
        (signal.SIGINT, 7, 3, 2),
        (signal.SIGTERM, 5, 3, 1),
        (signal.SIGHUP, 2, 2, 1),
        (signal.SIGTERM, 0, 0, 0),
    ],
)
def test_a_signal_keeps_every_finished_round_with_its_timelines(
    dgnn, monkeypatch, tmp_path, number, at, kept, rounds
):
    def signal_twice():
        try:
            signal.raise_signal(number)
        finally:
            signal.raise_signal(signal.SIGHUP)

    in_timed_pass(monkeypatch, at, signal_twice)
    out = tmp_path / "run.dgnn"
    code, said = dgnn("compare", "hubs", "--strategy=serial,dedup,lookahead", *ARGUMENTS, "--out", out)
    assert code == 128 + number
    assert f"Stopped by {number.name}" in said
    assert os.listdir(tmp_path) == ["run.dgnn"] * bool(kept)  # noqa: PTH208
    if kept:
        profile = engine.load_profile(out)
        assert [(len(run.seconds), run.matches) for run in profile.runs] == [(rounds, True)] * kept
        assert all(len(run.spans) and run.timed_once == (rounds == 1) for run in profile.runs)
        assert f"kept {kept} of 3 runs, with {rounds} of 3 repeats" in profile.warnings[0]
        assert profile.command.startswith("dgnn compare hubs")
        assert engine.export(profile, tmp_path / "report.html").stat().st_size


def test_each_run_is_traced_once_after_a_whole_untraced_pass(monkeypatch):
    passes, run_pass = [], Trial._pass

    def noted(self, items, traced=False):
        passes.append((self.config.strategy, len(items) // 20, traced))
        return run_pass(self, items, traced)

    monkeypatch.setattr(Trial, "_pass", noted)
    engine.compare(GRAPH, strategy=["serial", "dedup"], **{**SMALL, "steps": 5, "repeats": 2})
    first = [(name, 5, traced) for name in ("serial", "dedup") for traced in (False, True)]
    assert passes[2:] == [*first, ("serial", 5, False), ("dedup", 5, False)]


@pytest.mark.parametrize(("at", "rounds"), [(3, 1), (5, 2)])
def test_a_signal_keeps_the_finished_rounds_of_kernels(dgnn, monkeypatch, tmp_path, at, rounds):
    time, passes = ScheduleTrial.time, itertools.count()
    monkeypatch.setattr(
        ScheduleTrial,
        "time",
        lambda self: signal.raise_signal(signal.SIGINT) if next(passes) == at else time(self),
    )
    monkeypatch.setitem(clocks._BUFFER_BYTES, "cpu", 2**20)
    (graph := tmp_path / "path.csv").write_text("src,dst\n" + "".join(f"{n},{n + 1}\n" for n in range(50)))
    code, said = dgnn("kernels", graph, "--width=16", "--device=cpu", "--out", out := tmp_path / "k.dgnn")
    profile = engine.load_profile(out)
    assert (code, profile.config.repeats) == (130, rounds) and f"kept {rounds} of 3 repeats" in said
    assert [(len(run.train_samples_ms), len(run.spans)) for run in profile.schedules[:2]] == [(rounds, 2)] * 2


def test_a_stopped_comparison_replaces_no_profile(dgnn, monkeypatch, tmp_path):
    in_timed_pass(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGINT))
    (out := tmp_path / "run.dgnn").write_bytes(EARLIER)
    assert "run.partial.dgnn" in dgnn("compare", "hubs", "--strategy=dedup", *ARGUMENTS, "--out", out)[1]
    assert out.read_bytes() == EARLIER and engine.load_profile(tmp_path / "run.partial.dgnn").runs


def test_a_signal_that_lands_in_a_finaliser_is_not_lost(dgnn, monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    in_timed_pass(monkeypatch, 0, Finalised)
    assert dgnn("compare", "hubs", *ARGUMENTS, "--repeats=1000")[0] == 128 + signal.SIGTERM


def test_what_a_swallowed_signal_breaks_is_put_down_to_the_signal(dgnn, monkeypatch):
    def half_imported(*_, **__):
        with contextlib.suppress(BaseException):
            signal.raise_signal(signal.SIGINT)
        raise AttributeError

    monkeypatch.setattr("engine.training.train.train", half_imported)
    assert dgnn("train", "hubs") == (130, "Stopped by SIGINT.\n")


def test_nohup_is_heeded(dgnn, monkeypatch):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    in_timed_pass(monkeypatch, 0, lambda: signal.raise_signal(signal.SIGHUP))
    assert dgnn("compare", "hubs", "--strategy=dedup", *ARGUMENTS)[0] == 0


def raising(error):
    def act():
        raise error

    return act


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (raising(KeyError("planted")), "The stage embed failed, at line"),
        (raising(torch.OutOfMemoryError()), "The GPU ran out of memory. Try --placement host"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "The host ran out of memory"),
        (lambda: np.empty(2**60, np.uint8), "The host ran out of memory"),
        (raising(OSError(errno.ENOSPC, "No space left on device")), "no room on the disk"),
    ],
)
def test_a_failed_baseline_is_explained_and_the_other_runs_are_kept(
    dgnn, monkeypatch, tmp_path, act, message
):
    in_timed_pass(monkeypatch, 3, act)
    out = tmp_path / "run.dgnn"
    code, said = dgnn("compare", "hubs", "--strategy=serial,dedup,lookahead", *ARGUMENTS, "--out", out)
    assert code == 1
    assert message in said.partition("Error: ")[2]
    profile = engine.load_profile(out)
    assert [(run.label, run.baseline, len(run.seconds)) for run in profile.runs] == [
        ("dedup", 0, 3),
        ("lookahead d=1", 0, 3),
    ]
    assert all(len(run.spans) for run in profile.runs)
    cause = message.partition(".")[0]
    assert any(text.startswith("The run serial failed") and cause in text for text in profile.warnings)


class Diverging(JODIE):
    def embed(self, roots):
        return super().embed(roots) * float("nan")


class Broken(JODIE):
    def embed(self, roots):
        raise LookupError


@pytest.mark.parametrize(("model", "kind"), [(Diverging, TrainingError), (Broken, LookupError)])
def test_in_python_the_error_keeps_its_class_and_holds_the_other_runs(model, kind):
    with pytest.raises(kind) as raised:
        engine.compare(GRAPH, model=[model, "jodie"], strategy="dedup", **SMALL)
    assert [run.config.model for run in raised.value.profile.runs] == ["jodie"]


def test_a_table_that_the_host_cannot_hold_is_refused_before_it_is_made(monkeypatch):
    memory, swap = psutil.virtual_memory()._replace(available=2**26), psutil.swap_memory()._replace(free=0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil, "swap_memory", lambda: swap)
    with pytest.raises(
        TrainingError, match=r"too little memory for a batch's buffers: 0.8 GiB, with 0.1 free"
    ):
        engine.train("hubs", strategy="serial", batch_size=2000, dim=1024, device="cpu")


def test_on_a_full_disk_the_old_profile_stays_and_the_new_goes_elsewhere(dgnn, monkeypatch, tmp_path):
    (out := tmp_path / "run.dgnn").write_bytes(EARLIER)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    limits, save = resource.getrlimit(resource.RLIMIT_FSIZE), Profile.save

    def save_in_little_room(self, path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096 if path == out else limits[0], limits[1]))
        try:
            save(self, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(Profile, "save", save_in_little_room)
    code, said = dgnn("compare", "hubs", "--strategy=dedup", *ARGUMENTS, "--out", out)
    (spare,) = set(tmp_path.iterdir()) - {out}
    assert (code, out.read_bytes()) == (2, EARLIER)
    assert f"It was saved as {spare}" in said
    assert len(engine.load_profile(spare).runs) == 1


def test_workers_that_cannot_start_again_end_the_comparison(monkeypatch):
    launches = []

    def launched(*arguments):
        launches.append(arguments)
        assert len(launches) <= 2
        if len(launches) == 1:
            arguments[-2].turn = (0, "serial", 2)
            raise TrainingError("planted")
        raise engine.SetupError("There is no room for the workers' copy of the graph.")

    monkeypatch.setattr("engine.measure.in_workers.launch", launched)
    with pytest.raises(TrainingError, match="planted"):
        engine.compare(GRAPH, strategy=["serial", "dedup"], workers=2, **SMALL)
    assert len(launches) == 2
