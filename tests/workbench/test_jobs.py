import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.config import flags
from tests.support import ROOT
from tests.workbench.helpers import living, processes_of, wait_until
from workbench import jobs
from workbench.jobs import BusyError, Request, find_job, new_id, running_job, start_job


def start(*commands):
    return start_job(new_id(), Request(kind="compare", title="test", commands=list(commands)))


def ended(job):
    wait_until(lambda: job.state != "running")
    return job


@pytest.fixture
def endless(program, tmp_path, monkeypatch):
    """A command whose grandchildren ignore SIGTERM."""
    program("trap '' TERM; sleep 600")
    monkeypatch.setattr(jobs, "GRACE_SECONDS", 0.5)
    return ["capture", "communities", f"--out={tmp_path / 'never'}"]


def asleep(job):
    wait_until(lambda: any(process.name() == "sleep" for process in processes_of(job)))
    return processes_of(job)


def test_commands_run_in_turn_and_the_last_gives_the_result(tmp_path):
    graph = tmp_path / "a graph.csv"
    job = ended(
        start(
            ["generate", "hubs", "--events=300", f"--out={graph}"],
            ["inspect", str(graph), "--json", "--no-bipartite"],
        )
    )
    assert (job.state, job.result["edges"]) == ("done", 300)
    assert running_job() is None


def test_a_failure_gives_its_message_and_stops_the_job(tmp_path):
    later = tmp_path / "later.csv"
    job = ended(start(["inspect", "comunities"], ["generate", "hubs", f"--out={later}"]))
    assert job.state == "failed"
    assert job.error.startswith("There is no file or sample named 'comunities'")
    assert not later.exists()


def test_cancel_leaves_no_process(endless):
    job = start(endless)
    family = asleep(job)
    assert job.progress == (0, "Starting Nsight Systems")
    job.cancel()
    assert (job.state, living(family), running_job()) == ("cancelled", [], None)


def test_only_one_of_several_jobs_started_at_once_runs(endless):
    with ThreadPoolExecutor(4) as pool:
        errors = [attempt.exception() for attempt in [pool.submit(start, endless) for _ in range(4)]]
    assert errors.count(None) == 1
    assert sum(isinstance(error, BusyError) for error in errors) == 3


def test_a_job_outlives_its_starter_and_a_killed_one_blocks_nothing(endless):
    request = f"Request(kind='capture', title='', commands=[{endless}])"
    code = f"from workbench.jobs import *; start_job(new_id(), {request})"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    job = running_job()
    for process in asleep(job):
        process.kill()
    assert ended(job).state == "failed"
    assert "killed" in job.error
    assert running_job() is None


def test_an_id_from_a_url_is_not_taken_as_a_path(endless):
    job = start(endless)
    assert find_job(job.id) == job
    assert find_job(f"../jobs/{job.id}") is None
    assert find_job(new_id()) is None


def test_flags_keep_zero_and_drop_what_is_unset():
    options = {"batch_size": 5, "depth": [0, 2], "seed": 0, "json": True, "bipartite": False, "rows": None}
    assert flags(options) == ["--batch-size=5", "--depth=0,2", "--seed=0", "--json", "--no-bipartite"]
