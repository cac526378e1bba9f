"""The pages in Chromium, as a user meets them."""

import csv
import json
import re

import pytest

from engine.profile.profile import load_profile
from engine.util.files import home
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile
from tests.workbench.chromium import download, enter, hover_label
from tests.workbench.helpers import living, processes_of, wait_until
from workbench.jobs.job import running_job

pytestmark = pytest.mark.browser

TIMELINES = ".st-key-chart-timelines"


def test_pick_a_graph_run_reload_see_the_timelines_and_download(page):
    page.locator(".st-key-graphs input").fill("hubs")
    page.get_by_role("option", name="hubs").click()
    page.keyboard.press("Escape")
    page.get_by_text("16 runs to measure").wait_for()
    page.locator(".st-key-graphs").get_by_role("button", name="communities").last.click()
    page.get_by_text("8 runs to measure").wait_for()
    for label, value in {"Batch size": "50", "Steps": "6", "Repeats": "2"}.items():
        enter(page, label, value)
    page.locator(".st-key-strategy").get_by_text("prefetch", exact=True).click()
    page.get_by_text("5 runs to measure").wait_for()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Running 5 runs of tgn on hubs").wait_for()

    # Held still, so that the reload surely falls in mid-run.
    supervisor = processes_of(running_job())[0]
    supervisor.suspend()
    page.reload()
    page.get_by_text("Running 5 runs of tgn on hubs").wait_for()
    assert page.get_by_role("button", name="Run", exact=True).is_disabled()
    assert "job=" in page.url and "token" not in page.url
    supervisor.resume()

    page.get_by_text("Measured here").wait_for(timeout=300_000)
    (path,) = home("profiles").iterdir()
    runs = load_profile(path).runs
    assert {(run.graph.name, run.config.batch_size, run.steps) for run in runs} == {("hubs", 50, 6)}
    for run in runs:
        page.locator(TIMELINES).get_by_text(
            re.compile(f"^{re.escape(run.label)}\\s.*{run.speedup:.2f}×")
        ).wait_for()
    bar = page.locator(f"{TIMELINES} .trace.bars").nth(-2).locator(".point path").first
    assert re.search(r"backward, batch \d+.* ms.*serial", hover_label(page, bar))

    page.get_by_role("tab", name="Downloads").click()
    spans = sum(len(run.spans) for run in runs)
    assert download(page, "nvtxt").read_text(encoding="utf-8").count("\nRangePush") == spans
    assert len(list(csv.DictReader(download(page, "csv").read_text(encoding="utf-8").splitlines()))) == spans
    assert (
        sum(
            event["ph"] == "X" for event in json.loads(download(page, "perfetto").read_bytes())["traceEvents"]
        )
        == spans
    )
    assert download(page, "dgnn").read_bytes() == path.read_bytes()


def test_cancel_leaves_no_process(page):
    enter(page, "Repeats", "1000")
    page.get_by_role("button", name="Run", exact=True).click()
    job = wait_until(running_job)
    wait_until(lambda: len(processes_of(job)) > 1)
    family = processes_of(job)
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text("Cancelled: 8 runs of tgn on communities").wait_for()
    assert living(family) == []
    assert list(home("profiles").iterdir()) == []


def test_names_stay_text(page):
    name = "![i](http://x.invalid/i) <a href='http://x.invalid'>a</a> "
    name += "www.x.invalid a@x.invalid *b* `c` $d$ :smile: ->"
    profile = made_up_profile(graph_name=name, labels=[f"{number} {name}" for number in range(4)])
    profile.warnings = [name]
    profile.save(home("profiles") / "names.dgnn")
    page.goto(f"{page.url.partition('?')[0]}?profile=names")
    page.locator(f"{TIMELINES} .bars").first.wait_for()
    assert page.get_by_role("alert").first.inner_text().replace("\N{WORD JOINER}", "") == name
    assert f"0 {name}" in page.locator(TIMELINES).text_content()
    main = page.get_by_test_id("stMain")
    assert main.locator("img, a[href*=invalid], svg a, .katex").count() == 0
    page.get_by_role("tab", name="Counters").click()
    page.get_by_test_id("stTable").wait_for()
    assert main.locator("img, a[href*=invalid], svg a, .katex").count() == 0
    assert page.get_by_text("Deploy").count() == 0


def test_the_kernels_page_draws_a_profile_keeps_names_as_text_and_exports(page):
    name = "![i](http://x.invalid/i) <a href='http://x.invalid'>a</a> $d$"
    profile = made_up_kernel_profile(graph_name=name)
    profile.chosen_reason = profile.schedules[2].reason = profile.schedules[1].name = name
    profile.save(home("profiles") / "names.dgnn")
    page.get_by_role("link", name="Kernels").click()
    page.get_by_text("Compare attention kernels").wait_for()
    page.goto(f"{page.url.partition('?')[0]}?profile=names")

    main = page.get_by_test_id("stMain")
    charts = {"Timeline": "passes", "Degrees and balance": "loads", "Speed and memory": "memory"}
    for tab, chart in charts.items():
        page.get_by_role("tab", name=tab).click()
        page.locator(f".st-key-chart-{chart} .trace").first.wait_for(state="attached")
        assert "![i](http://x.invalid/i)" in page.locator(f".st-key-chart-{chart}").text_content()
        assert main.locator("img, a[href*=invalid], svg a, .katex").count() == 0

    page.get_by_role("tab", name="Downloads").click()
    assert download(page, "nvtxt").read_text(encoding="utf-8").count("\nRangePush") == 8
