"""Drives the system's Chromium. `python -m tests.workbench.chromium` takes the README's pictures."""

import os
import shutil
import tempfile
from contextlib import contextmanager

from tests.support import ROOT
from tests.workbench.helpers import served, wait_until

_QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)


def find_chromium():
    """The headless shell draws pages alike, without the browser's own windows and services."""
    names = [given] if (given := os.environ.get("DGNN_CHROMIUM")) else ["chromium-headless-shell", "chromium"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium(*arguments):
    from playwright.sync_api import sync_playwright  # machines that run only the GPU tests lack it

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=[*_QUIET, *arguments])


@contextmanager
def chromium_page(width, height, **options):
    with chromium("--font-render-hinting=none") as browser:  # hinting spaces the letters unevenly
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.set_default_timeout(60_000)
        yield page


def enter(page, label, value):
    page.get_by_role("spinbutton", name=label).fill(value)
    page.keyboard.press("Enter")


def hover_label(page, mark):
    """A chart that is still being laid out drops a hover, so it is repeated until its label stays."""

    def label():
        page.mouse.move(0, 0)
        mark.scroll_into_view_if_needed()
        mark.hover(force=True)
        page.wait_for_timeout(400)
        return "".join(page.locator(".hovertext").all_text_contents())

    page.locator(".st-key-run").wait_for()  # the sidebar comes last, and moves the chart
    return wait_until(label, 60)


def download(page, name):
    with page.expect_download() as event:
        page.locator(f".st-key-download-{name} button:visible").click()
    return event.value.path()


def take_screenshots():
    start = ["streamlit", "run", "workbench/app.py", "--server.headless=true"]
    with (
        tempfile.TemporaryDirectory() as home,
        served(start, "--server.port", cwd=ROOT, env={**os.environ, "DGNN_HOME": home}) as (_, port),
        chromium_page(1280, 720, device_scale_factor=1.5) as page,
    ):
        answer = {"x": 295, "y": 0, "width": 985, "height": 500}
        for name, path, clip in (("compare", "", None), ("traces", "traces", answer)):
            page.goto(f"http://127.0.0.1:{port}/{path}")
            page.locator(".trace.bars").first.wait_for()
            page.wait_for_timeout(4000)  # for the sidebar, fonts and fades
            page.screenshot(path=ROOT / "docs" / "images" / f"{name}.png", clip=clip)


if __name__ == "__main__":
    take_screenshots()
