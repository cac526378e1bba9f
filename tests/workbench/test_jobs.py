import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from unittest.mock import Mock

import psutil
import pytest

from engine.errors import InputError
from engine.util.files import checkpoints_beside, home
from engine.util.options import flags
from tests.support import ROOT
from tests.workbench.helpers import living, processes_of, wait_until
from workbench.jobs import job as jobs
from workbench.jobs import processes as job_processes
from workbench.jobs import queue as job_queue
from workbench.jobs.job import Request, active_jobs, find_job, new_id, running_job, start_job
from workbench.jobs.time_left import TimeLeft
from workbench.store import library


def start(*commands):
    return start_job(new_id(), Request(kind="compare", title="test", commands=list(commands)))


def ended(job):
    wait_until(lambda: not job.active)
    return job


@pytest.fixture
def endless(program, tmp_path):
    """A command whose grandchildren ignore SIGTERM."""
    program("trap '' TERM; sleep 600")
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


def test_a_command_that_will_not_stop_is_killed_after_its_grace(shell_jobs, monkeypatch):
    monkeypatch.setattr(job_processes, "GRACE_SECONDS", 0.3)
    job = start(["trap '' TERM; sleep 600 & wait"])
    family = asleep(job)
    job.cancel()
    assert (job.state, living(family)) == ("cancelled", [])


@pytest.mark.parametrize("has_a_run", [False, True])
def test_a_cancelled_jobs_checkpoints_stay_only_with_a_result_to_resume(shell_jobs, has_a_run):
    profile = library.profile_path(job_id := new_id())
    (checkpoints_beside(profile) / "run-0").mkdir(parents=True)
    if has_a_run:
        profile.touch()
    commands = [["exec sleep 600", *flags({"out": profile})]]
    job = start_job(job_id, Request(kind="evaluate", title="test", commands=commands))
    asleep(job)
    job.cancel()
    assert checkpoints_beside(profile).exists() == has_a_run


def test_jobs_run_one_at_a_time_in_the_order_that_they_came(shell_jobs, tmp_path):
    log, go = tmp_path / "log", tmp_path / "go"
    work = f"echo start $0 >>{log}; until [ -e {go} ]; do sleep 0.02; done; echo end $0 >>{log}"
    first, second, quitter, last = (start([work, name]) for name in "abcd")
    assert [job.state for job in active_jobs()] == ["running", "waiting", "waiting", "waiting"]
    assert last.ahead() == [first, second, quitter]
    quitter.cancel()
    assert (quitter.state, last.ahead()) == ("cancelled", [first, second])
    go.touch()
    assert ended(last).state == "done"
    assert log.read_text().splitlines() == [f"{what} {name}" for name in "abd" for what in ("start", "end")]
    assert job_queue.list_ids(job_processes.this_machine()) == []


def test_of_those_who_join_at_once_none_gets_before_one_that_has_looked():
    def join(name):
        line.enter_context(job_queue.standing_in_line("here", name, lambda _: True))
        queue = job_queue.list_ids("here")
        return queue[: queue.index(name) + 1]

    with ExitStack() as line, ThreadPoolExecutor(8) as pool:
        views = list(pool.map(join, map(str, range(40))))
        order = job_queue.list_ids("here")
    assert sorted(map(int, order)) == list(range(40))
    assert all(view == order[: len(view)] for view in views)


def test_the_queue_keeps_its_order_where_the_file_system_has_no_locks(monkeypatch):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "No locks available")))
    with job_queue.standing_in_line("here", "z", bool), job_queue.standing_in_line("here", "a", bool):
        assert job_queue.list_ids("here") == ["z", "a"]


def test_the_time_left_goes_by_the_recent_pace_and_starts_anew_with_each_command():
    left = TimeLeft()
    seen = [(0, 0), (0.1, 60), (0.2, 80), (0.3, 81), (0.6, 84), (1, 88), (0, 89), (0.2, 90), (0.6, 110)]
    estimates = [left.estimate(fraction, now) for fraction, now in seen]
    assert estimates == pytest.approx([None, None, 160, 73.5, 4, None, None, None, 20])


@pytest.mark.parametrize(
    "victims", [slice(None), slice(1), slice(1, None)], ids=["all", "supervisor", "command"]
)
def test_a_job_outlives_its_starter_and_a_killed_one_blocks_nothing(shell_jobs, victims):
    request = "Request(kind='capture', title='', commands=[['exec sleep 600']])"
    code = f"from workbench.jobs.job import *; start_job(new_id(), {request})"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    job, following = running_job(), start()
    family = asleep(job)
    assert following.state == "waiting"
    for process in family[victims]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert ended(following).state == "done"
    assert (job.state, living(family), running_job()) == ("failed", [], None)
    assert "killed" in job.error
    for each in (job, following):
        library.profile_path(each.id).touch()
    assert [library.all_entries()[each.id].incomplete for each in (job, following)] == [True, False]


def test_another_machines_job_blocks_nothing_and_its_process_ids_are_not_ours(shell_jobs):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        theirs = ended(start())
        (theirs.folder / jobs.EXIT_CODE).unlink()
        record = {**job_processes.identify(bystander.pid), "machine": "other", "host": "node7", "started": 0}
        theirs.write(jobs.PROCESS, record)
        (home("queue") / f"other.{1:012}.{theirs.id}").touch()
        try:
            assert (theirs.state, theirs.other_host, running_job()) == ("running", "node7", None)
            assert ended(start()).state == "done"
            theirs.cancel()
            assert theirs.cancelled and bystander.poll() is None
            os.utime(theirs.folder / jobs.PROCESS, (0, time.time() - jobs.SILENT_SECONDS - 1))
            assert not theirs.active
        finally:
            bystander.kill()


def test_another_machine_can_follow_and_cancel_a_job(shell_jobs, monkeypatch):
    job = start(["exec sleep 600"])
    family = asleep(job)
    monkeypatch.setattr(job_processes, "this_machine", lambda: "other")
    assert job.other_host and job.state == "running"
    job.cancel()
    assert ended(job).state == "cancelled"
    wait_until(lambda: not living(family))


def test_a_job_that_cannot_join_the_queue_says_why():
    (home("") / "queue").touch()
    with pytest.raises(InputError, match=r"could not join the queue\. Cannot make .*queue"):
        start()
    (home("") / "queue").unlink()


def test_an_id_from_a_url_is_not_taken_as_a_path():
    job = start()
    assert find_job(job.id) == job
    assert find_job(f"../jobs/{job.id}") is None
    assert find_job(new_id()) is None


def test_flags_keep_zero_and_drop_what_is_unset():
    options = {"batch_size": 5, "depth": [0, 2], "seed": 0, "json": True, "bipartite": False, "rows": None}
    assert flags(options) == ["--batch-size=5", "--depth=0,2", "--seed=0", "--json", "--no-bipartite"]
