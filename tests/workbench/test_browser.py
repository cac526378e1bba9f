"""The pages in Chromium, as a user meets them."""

import csv
import re

import pytest

import engine
from engine.analysis.graph import estimate
from engine.graphs.load import load_graph
from engine.util.files import home
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile
from tests.traces import LOOP
from tests.workbench.chromium import download, enter, hover_label
from tests.workbench.helpers import write_events

pytestmark = pytest.mark.browser

TIMELINES = ".st-key-chart-timelines"


def test_the_first_screen_holds_the_verdict_and_every_strategys_speedup_and_timeline(visit):
    page = visit()
    page.locator(f"{TIMELINES} .bars").first.wait_for()
    page.locator(".st-key-run").wait_for()  # the sidebar comes last, and narrows the page
    for strategy in ("serial", "dedup", "prefetch", "lookahead"):
        page.locator(TIMELINES).get_by_text(re.compile(f"^{strategy}")).first.wait_for()
    verdict, chart = (page.locator(part).bounding_box() for part in (".st-key-verdict", TIMELINES))
    assert 0 < verdict["y"] < chart["y"] and chart["y"] + chart["height"] <= page.viewport_size["height"]


def test_names_stay_text(visit):
    name = "![i](http://x.invalid/i) <a href='http://x.invalid'>a</a> "
    name += "www.x.invalid a@x.invalid *b* `c` $d$ :smile: ->"
    profile = made_up_profile(graph_name=name, labels=[f"{number} {name}" for number in range(4)])
    profile.warnings = [name]
    profile.save(home("profiles") / "names.dgnn")
    page = visit(query="profile=names")
    page.locator(f"{TIMELINES} .bars").first.wait_for()
    assert page.locator(".st-key-provenance strong").first.text_content() == name
    assert f"0 {name}" in page.locator(TIMELINES).text_content()
    main = page.get_by_test_id("stMain")
    assert main.locator("img, a[href*=invalid], svg a, .katex").count() == 0
    page.get_by_role("tab", name="Details").click()
    page.get_by_test_id("stTable").wait_for()
    assert main.locator("img, a[href*=invalid], svg a, .katex").count() == 0
    assert page.get_by_text("Deploy").count() == 0


def test_the_kernels_page_draws_a_profile_keeps_names_as_text_and_exports(visit):
    name = "![i](http://x.invalid/i) <a href='http://x.invalid'>a</a> $d$"
    profile = made_up_kernel_profile(graph_name=name)
    profile.chosen_reason = profile.schedules[2].reason = profile.schedules[1].name = name
    profile.save(home("profiles") / "names.dgnn")
    page = visit("kernels", "profile=names")

    main = page.get_by_test_id("stMain")
    charts = {"Timeline": "passes", "Degrees and balance": "loads", "Speed and memory": "memory"}
    for tab, chart in charts.items():
        page.get_by_role("tab", name=tab).click()
        page.locator(f".st-key-chart-{chart} .trace").first.wait_for(state="attached")
        assert "![i](http://x.invalid/i)" in page.locator(f".st-key-chart-{chart}").text_content()
        assert main.locator("img, a[href*=invalid], svg a, .katex").count() == 0

    page.get_by_role("tab", name="Downloads").click()
    assert download(page, "nvtxt").read_text(encoding="utf-8").count("\nRangePush") == 8


def test_upload_name_compare_and_delete(visit, tmp_path):
    theirs = made_up_profile(gpu="Their GPU")
    theirs.save(tmp_path / "theirs.dgnn")
    page = visit("runs")
    page.get_by_role("button", name="Upload").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "theirs.dgnn")
    row = page.locator("[class*=st-key-saved-uploaded]")
    row.get_by_role("button", name="Rename").click()
    page.get_by_role("textbox", name="Name").fill("From Ada")
    page.keyboard.press("Enter")
    row.get_by_text("From Ada").wait_for()

    for count, each in enumerate((row, page.locator(".st-key-saved-recorded-tgn")), start=1):
        each.get_by_text("Side by side").click()
        page.get_by_text(re.compile(f"{count} runs? chosen")).wait_for()
    page.get_by_role("tab", name="Side by side").click()
    page.get_by_text("These runs differ in hardware").click()
    page.get_by_text("Their GPU in A").wait_for()
    assert page.url.count("run=") == 2 and "view=Side" in page.url
    with page.expect_download() as event:
        page.locator(".st-key-csv-of-step-times button:visible").click()
    assert "lookahead, depth 1 [A]" in event.value.path().read_text(encoding="utf-8")

    page.get_by_role("tab", name="Results").click()
    assert "what_if?profile=uploaded-" in row.get_by_role("link", name="What if").get_attribute("href")
    row.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    row.wait_for(state="detached")
    assert list(home("profiles").iterdir()) == []

    # The report draws in the same browser, which fails the test if anything asks for the network.
    page.goto(engine.export(theirs, tmp_path / "report.html").as_uri())
    page.locator(".trace.bars").first.wait_for()
    assert page.locator(".js-plotly-plot").count() == 5


def test_look_at_a_file_then_go_on_to_compare_it(visit, tmp_path):
    file = write_events(tmp_path / "visits ![a](b).csv", 900)
    file.write_text(re.sub(r"(,\w+)$", r"\1\1", file.read_text(), flags=re.M).replace("time", "date", 1))
    page = visit("graphs")
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("dialog").get_by_text("The time could be any of").wait_for()
    page.locator(".st-key-first-rows canvas").first.wait_for()
    assert not page.locator(".st-key-first-rows").get_by_role("button", name="Download").count()
    page.locator(".st-key-role-time input").click()
    page.get_by_role("option", name="date").click()
    page.get_by_text("Ignored: column").wait_for()
    page.keyboard.press("Escape")  # closes the dialog, and must not empty the box that has the focus
    page.locator(".st-key-chart-events-over-time").get_by_text("2024").first.wait_for()
    counts = estimate.batch_redundancies(load_graph(file, columns="time=date"))
    page.locator(".st-key-chart-requests").get_by_text(f"{counts[-1].requests_a_row:,.1f}").wait_for()
    with page.expect_download() as event:
        page.locator(".st-key-csv-of-requests button:visible").click()
    rows = csv.DictReader(event.value.path().read_text(encoding="utf-8").splitlines())
    assert [float(row["requests_per_row"]) for row in rows] == pytest.approx(
        [count.requests_a_row for count in counts]
    )
    assert "visits" not in page.url

    page.get_by_role("link", name="Compare strategies on it").click()
    page.get_by_text("8 runs to measure").wait_for()
    page.get_by_test_id("stSidebar").get_by_text("Time: date").wait_for()


def test_upload_a_trace_move_the_window_and_download(visit):
    page = visit("traces")
    upload = page.locator(".st-key-trace-upload input[type=file]").first  # a stale one may linger
    upload.set_input_files(
        {"name": "cut.sqlite", "mimeType": "text/plain", "buffer": LOOP.read_bytes()[:5000]}
    )
    page.get_by_text("cut.sqlite is not a readable").wait_for()
    upload.set_input_files(LOOP)
    page.get_by_text("Launching is the bound").wait_for()
    page.locator(".st-key-chart-causes").get_by_text("GPU 0, stream 7").wait_for()
    page.get_by_text("Every span", exact=True).click()
    page.locator(".st-key-chart-trace-timeline").get_by_text("step 2").wait_for()
    enter(page, "Start (ms)", "14")
    page.get_by_text("lie outside the window").wait_for()
    page.get_by_role("tab", name="Downloads").click()
    kinds = [row["kind"] for row in csv.DictReader(download(page, "csv").read_text().splitlines())]
    assert kinds.index("verdict") == 107


def test_a_click_on_a_span_shows_what_it_waited_for_and_follows_its_batch(visit):
    made_up_profile(runs=[("lookahead", 1)], gpu=None).save(home("profiles") / "one.dgnn")
    page = visit(query="profile=one")
    traces = page.locator(".st-key-chart-timelines .trace.bars")
    fetch = traces.filter(has=page.locator("path[style*='rgb(124, 200, 245)']")).locator(".point path").last
    batch = int(re.search(r"fetch, batch (\d\d)", hover_label(page, fetch))[1])
    fetch.click(force=True)

    dialog = page.get_by_role("dialog")
    dialog.get_by_text(f"a full pipeline, until backward of batch {batch - 2} ended").wait_for()
    bright = dialog.locator(".trace.bars:not(:first-child) .point path[style*=' opacity: 1;']")
    bright.first.wait_for(state="attached")
    assert bright.count() == 8  # fetch to step, on four lanes

    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Explain").click()
    page.locator(".st-key-chart-lanes .trace.bars").first.wait_for(state="attached")
    assert "tab=Explain" in page.url
