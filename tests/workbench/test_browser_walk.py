"""A user's whole job in Chromium, from their file to their answer, with a reload and a Back on the way."""

import csv
import json
import re

import pytest

from engine.profile.profile import load_profile
from engine.util.files import home
from tests.workbench.chromium import download, enter, hover_label
from tests.workbench.helpers import living, processes_of, wait_until, write_events
from workbench.jobs.job import running_job

pytestmark = pytest.mark.browser

TIMELINES, PREDICTED = ".st-key-chart-timelines", ".st-key-chart-predicted-timeline"
TITLE = "2 runs of tgn on visits"


def go_to(page, title):
    page.locator(".st-key-top-bar").get_by_role("link", name=title).click()


def field(page, label):
    return page.get_by_role("spinbutton", name=label)


def press_run(page):
    page.get_by_role("button", name="Run", exact=True).click()


def test_upload_compare_what_if_and_runs_never_lose_the_users_place(visit, tmp_path):
    from playwright.sync_api import expect

    def has_my_settings(repeats):
        page.get_by_test_id("stSidebar").get_by_text("Time: date").wait_for()
        page.get_by_text("2 runs to measure").wait_for()
        expect(field(page, "Batch size")).to_have_value("50")
        expect(field(page, "Steps")).to_have_value("6")
        expect(field(page, "Repeats")).to_have_value(repeats)

    def shows_my_result(chart):
        page.locator(f"{chart} .bars").first.wait_for(timeout=300_000)
        page.get_by_text("Measured here").wait_for(timeout=300_000)
        expect(page.locator(".st-key-profile input")).to_have_value(re.compile("^tgn on visits"))

    expect.set_options(timeout=60_000)
    file = write_events(tmp_path / "visits.csv", 900)
    file.write_text(re.sub(r"(,\w+)$", r"\1\1", file.read_text(), flags=re.M).replace("time", "date", 1))
    page = visit()
    page.locator("input[type=file]").set_input_files(file)
    page.locator(".st-key-role-time input").click()
    page.get_by_role("option", name="date").click()
    page.get_by_text("Ignored: column").wait_for()
    page.get_by_role("button", name="Done").click()
    page.get_by_role("dialog").wait_for(state="detached")
    page.locator("[data-test-script-state=notRunning]").wait_for()  # a whole redraw can undo a click
    for strategy, left in (("prefetch", 5), ("lookahead", 2)):
        page.locator(".st-key-strategy").get_by_text(strategy, exact=True).click()
        page.get_by_text(f"{left} runs to measure").wait_for()
    for label, value in {"Batch size": "50", "Steps": "6", "Repeats": "1000"}.items():
        enter(page, label, value)
        page.wait_for_function(
            "part => location.search.includes(part)", arg=f"{label.lower().replace(' ', '_')}={value}"
        )
    page.reload()
    has_my_settings("1000")
    expect(page.locator(".st-key-depth-disabled")).to_be_in_viewport(ratio=0.5)

    # A number that is typed, and not entered, is the one that Run sees.
    field(page, "Repeats").fill("1")
    press_run(page)
    page.get_by_text("Repeats must be from 2").wait_for()
    assert running_job() is None
    enter(page, "Repeats", "1000")
    press_run(page)
    job = wait_until(running_job)
    wait_until(lambda: len(processes_of(job)) > 1)
    family = processes_of(job)
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text(f"Cancelled: {TITLE}").wait_for()
    assert (living(family), list(home("profiles").iterdir())) == ([], [])

    field(page, "Repeats").fill("2")
    press_run(page)
    page.get_by_text(f"Running: {TITLE}").wait_for()
    supervisor = processes_of(running_job())[0]
    supervisor.suspend()  # so that what follows surely falls in mid-run
    go_to(page, "What if")
    page.locator(f"{PREDICTED} .bars").first.wait_for()
    page.reload()
    page.get_by_text(f"Running: {TITLE}").wait_for()
    assert "token" not in page.url and "visits" not in page.url
    supervisor.resume()
    page.get_by_text(f"Finished: {TITLE}").wait_for(timeout=300_000)
    shows_my_result(PREDICTED)
    (path,) = home("profiles").iterdir()
    runs = load_profile(path).runs
    assert {(run.config.batch_size, run.steps, len(run.seconds)) for run in runs} == {(50, 6, 2)}

    enter(page, "Depth", "3")
    page.locator(PREDICTED).get_by_text("d=3").wait_for()
    go_to(page, "Runs")
    search = page.get_by_placeholder("Search")
    search.fill("visits")
    search.press("Enter")
    page.locator(".st-key-saved-recorded-tgn").wait_for(state="detached")
    page.get_by_role("link", name="Open").click()
    shows_my_result(TIMELINES)
    has_my_settings("2")
    page.go_back()
    expect(search).to_have_value("visits")
    go_to(page, "What if")
    expect(field(page, "Depth")).to_have_value("3")

    go_to(page, "Compare")
    shows_my_result(TIMELINES)
    enter(page, "Repeats", "7")
    wait_until(lambda: "repeats=7" in page.evaluate("location.search"), 60)
    page.go_back()
    has_my_settings("2")
    for run in runs:
        page.locator(TIMELINES).get_by_text(f"{run.speedup:.2f}×").first.wait_for()
    bar = page.locator(f"{TIMELINES} .point path[style*='rgb(186, 58, 10)']").first
    assert re.search(r"backward, batch \d+.* ms.*serial", hover_label(page, bar))

    page.get_by_role("tab", name="Downloads").click()
    spans = sum(len(run.spans) for run in runs)
    assert download(page, "nvtxt").read_text(encoding="utf-8").count("\nRangePush") == spans
    assert len(list(csv.DictReader(download(page, "csv").read_text(encoding="utf-8").splitlines()))) == spans
    events = json.loads(download(page, "perfetto").read_bytes())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == spans
    assert download(page, "dgnn").read_bytes() == path.read_bytes()
