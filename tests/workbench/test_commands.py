"""The commands that the app shows for a result."""

import dataclasses
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from engine.cli.main import build
from engine.profile.profile import Profile
from engine.util.files import home
from engine.util.options import flags
from tests.profiles import joined, made_up_profile, made_up_snapshot_profile, made_up_worker_profile
from tests.support import ROOT
from tests.traces import made_up_trace
from tests.workbench.helpers import open_page, wait_for_jobs, words, write_events
from workbench.jobs.job import REQUEST, Request, new_id, start_job
from workbench.store import library
from workbench.store.commands import result_command, run_command
from workbench.store.own_strategies import job_argument

COPIED = library.Entry(Profile, Path(), "copied")
SMALL = {"dim": 8, "batch_size": 20, "threads": 1, "device": "cpu", "steps": 2, "repeats": 2}


def dgnn(arguments):
    result = CliRunner().invoke(build(), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def paste(line):
    """A real shell parses it. `dgnn` then runs here, where torch is loaded already."""
    script = f"dgnn() {{ printf '%s\\0' \"$@\"; }}; {line}"
    return dgnn(os.fsdecode(subprocess.check_output(["sh", "-c", script])).split("\0")[:-1])


def test_an_own_strategy_on_an_upload_runs_as_shown_in_any_folder(tmp_path, monkeypatch):
    graph = write_events(home("uploads/0123") / "Ada's $graph.csv", 300)
    strategy = job_argument((ROOT / "examples" / "early_write.toml").read_text())
    path = library.profile_path(job_id := new_id())
    options = flags({"strategy": ["serial", strategy], "depth": 1, **SMALL, "out": path, "json": True})
    dgnn(arguments := ["compare", str(graph), *options])
    request = Request(kind="compare", title="it", commands=[])
    job = start_job(job_id, request)
    wait_for_jobs()
    job.write(REQUEST, dataclasses.asdict(dataclasses.replace(request, commands=[arguments])))
    saved = path.read_bytes()
    assert bytes(tmp_path) not in saved

    entry = library.all_entries()[job_id]
    profile = entry.load()
    shown = result_command(entry, profile)
    assert shown.caveat is None and shown.line in words(open_page(profile=job_id))
    monkeypatch.chdir(tmp_path)
    assert "early-write" in paste(shown.line) and path.read_bytes() == saved
    assert "early-write" in paste(run_command(entry, profile, profile.runs[1]).line)

    # Whoever is sent the profile has the strategy in it, and is told which file they lack.
    shutil.rmtree(home("jobs/strategies"))
    theirs = result_command(COPIED, profile)
    assert theirs.caveat.startswith(f"It needs {graph.name} in the folder")
    monkeypatch.chdir(graph.parent)
    assert "early-write" in paste(theirs.line)

    graph.unlink()
    assert result_command(entry, profile).caveat == f"It needs {graph}, which is no longer there."


def test_the_shipped_comparison_names_its_public_graph_and_no_file():
    entry = library.all_entries()["recorded/tgn"]
    line, caveat = result_command(entry, entry.load())
    assert line.startswith("dgnn compare Wikipedia --") and caveat is None


def test_a_call_in_python_is_not_passed_off_as_a_command():
    trace = dataclasses.replace(made_up_trace(("step", 0, 9, {})), command="engine.record('loop')")
    assert "Python" in result_command(COPIED, trace).caveat


def test_one_runs_command_keeps_its_graph_how_that_was_read_and_its_own_settings():
    profile = joined(
        made_up_worker_profile(strategy="lookahead", workers=2), made_up_snapshot_profile(runs=[("dedup", 0)])
    )
    profile.command = "dgnn compare 'my file.csv' b.csv --model=tgn,tgcn --rows=50 --no-bipartite --depth=1,2"
    first, second = (shlex.split(run_command(COPIED, profile, run).line) for run in profile.runs)
    assert first[:5] == ["dgnn", "compare", "my file.csv", "--rows=50", "--no-bipartite"]
    assert {"--strategy=lookahead", "--depth=1", "--workers=2", "--steps=8", "--repeats=5"} < set(first)
    assert second[2] == "b.csv" and {"--model=tgcn", "--strategy=dedup"} < set(second)
    assert not any(argument.startswith(("--depth", "--workers", "--epochs")) for argument in second)


@pytest.mark.parametrize(
    ("measured", "given", "own"),
    [
        (["pay.v2", "pay"], "pay.v2.csv pay.csv", "pay.csv"),  # one name starts with the other
        (["first"], "first.csv.gz second.csv", "first.csv.gz"),  # it stopped early
    ],
)
def test_a_run_finds_its_own_graph_among_several(measured, given, own):
    profile = joined(*(made_up_profile(graph_name=name) for name in measured))
    profile.command = f"dgnn compare {given} --rows=9"
    assert run_command(COPIED, profile, profile.runs[-1]).line.startswith(f"dgnn compare {own} --rows=9 ")
