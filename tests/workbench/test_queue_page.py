"""Several tabs' jobs, and what a page shows of one that did not finish."""

import dataclasses
import re

import pytest

from engine.util.progress import write_progress
from tests.profiles import made_up_profile
from tests.workbench.helpers import open_page, processes_of, rerun, wait_until, words
from workbench.compare import controls
from workbench.jobs.job import active_jobs, find_job, new_id, start_job
from workbench.store import library
from workbench.store.library import profile_path
from workbench.widgets import job_status


@pytest.fixture
def press_run(shell_jobs, monkeypatch):
    """Run starts a script in place of `dgnn compare`, with the profile's path as $0."""

    def press(app, title, script):
        def launch(job_id, request):
            commands = [[script, str(profile_path(job_id))]]
            job_status.launch(job_id, dataclasses.replace(request, title=title, commands=commands))

        monkeypatch.setattr(controls, "launch", launch)
        app.button("run").click()
        return find_job(rerun(app).query_params["job"])

    return press


@pytest.fixture
def made(tmp_path):
    made_up_profile(graph_name="kept", runs=[("serial", 0), ("dedup", 0)]).save(path := tmp_path / "made")
    return path


def bar(app):
    return app.get("progress")[0].proto.text


def test_a_second_tab_queues_and_each_follows_its_own_job(blank, press_run, made, tmp_path):
    first, go = blank(), tmp_path / "go"
    early = press_run(first, "early", f"until [ -e {go} ]; do sleep 0.02; done; cp {made} $0")
    assert first.button("run").disabled

    second = open_page()
    assert "Running: early** · from another tab" in bar(second) and "job" not in second.query_params
    assert "It will wait for 1 earlier job." in words(second.sidebar)
    late = press_run(second, "late", f"cp {made} $0")
    assert "Queued: late." in words(second) and "Running now: early, 0% done." in words(second)

    second.query_params.clear()  # as Back does
    second.button("cancel").click()
    assert "Cancelled: late. Nothing had been measured" in words(rerun(second))
    assert (late.state, active_jobs()) == ("cancelled", [early])

    go.touch()
    wait_until(lambda: not early.active)
    assert rerun(first).selectbox("profile").value == early.id
    assert "Incomplete" not in words(first)


@pytest.mark.parametrize("ending", ["Cancelled: it.", "Failed: it. prefetch ran out of memory."])
def test_the_runs_that_had_finished_are_shown_with_a_notice(recorded, press_run, made, ending):
    app = recorded()
    if ending.startswith("Cancelled"):
        saving = f"kill $!; sleep 0.3; cp {made} $0; exit 143"
        job = press_run(app, "it", f"trap '{saving}' TERM; sleep 600 & wait")
        wait_until(lambda: len(processes_of(job)) == 3)
        app.button("cancel").click()
    else:
        script = f"cp {made} $0; echo Error: prefetch ran out of memory. >&2; exit 1"
        job = press_run(app, "it", script)
        wait_until(lambda: not job.active)
    text = words(rerun(app))
    assert app.selectbox("profile").value == job.id and "dedup wins" in text
    assert ending in text and "saved, as an incomplete result" in text and "[Incomplete]" in text
    assert app.selectbox("profile").options[-1].endswith(", incomplete")

    app.selectbox("profile").select("recorded/example")
    assert "Recorded elsewhere" in words(rerun(app))


def test_a_failure_names_the_sidebars_controls_and_not_flags(blank, press_run):
    app = blank()
    job = press_run(app, "it", "echo Error: Try fewer --rows, or a smaller --batch-size. >&2; exit 1")
    wait_until(lambda: not job.active)
    assert "Try fewer “Rows”, or a smaller “Batch size”." in words(rerun(app))


def test_the_bar_gives_the_time_left_once_it_has_seen_progress(blank, press_run):
    app = blank()
    job = press_run(app, "it", "exec sleep 600")
    for fraction, pattern in ((0.5, r"· \d+ s · Timing"), (0.75, r"· \d+ s, about \d+ s left · Timing")):
        write_progress(job.folder / "progress.json", fraction, "Timing")
        assert re.search(pattern, bar(rerun(app)))


def test_another_tabs_job_is_cancelled_only_after_a_confirmation(blank, press_run):
    job = press_run(blank(), "first", "exec sleep 600")
    second = open_page()
    assert "Cancel first? Another tab started it." in words(second.button("cancel").click().run())
    assert "Running: first" in bar(second.button("spare").click().run()) and not job.cancelled
    second.button("cancel").click().run()
    assert "Cancelled: first" in words(second.button("confirm").click().run())
    assert not active_jobs() and not second.button("run").disabled


def test_a_late_cancel_spares_the_next_job(blank, press_run):
    first = press_run(blank(), "first", "exec sleep 600")
    watcher = open_page().button("cancel").click().run()
    second = start_job(new_id(), dataclasses.replace(first.request, title="second"))
    first.cancel()
    watcher.button("confirm").click()
    assert "Running: second" in bar(rerun(watcher)) and not second.cancelled


def test_a_result_that_is_listed_between_its_jobs_failure_and_its_end_is_incomplete(
    blank, press_run, made, monkeypatch
):
    job = press_run(blank(), "it", f"cp {made} $0; exit 1")
    wait_until(lambda: not job.active)
    library._list_entries.cache_clear()
    monkeypatch.setattr(type(job), "active", True)
    assert library.all_entries()[job.id].incomplete
