"""The strategy editor in Chromium, where a click can come before the server has heard of an edit."""

from pathlib import Path

import pytest

from engine.util.files import home
from tests.profiles import made_up_profile
from tests.workbench.helpers import wait_until
from tests.workbench.test_own_strategies import CYCLE, MINE
from workbench.store import library

pytestmark = pytest.mark.browser


def test_download_and_save_take_the_text_as_just_typed_and_an_edit_keeps_its_place(visit):
    from playwright.sync_api import expect

    made_up_profile(gpu=None).save(library.profile_path("mine"))
    page = visit("what_if", "tab=Strategy")
    box = page.locator(".st-key-what-if-text textarea")
    # A slow click lets the page redraw before the button comes up. This one changes the verdict.
    for text, delay_ms in ((MINE + "# 图 </script>\n", 0), (CYCLE, 600)):
        box.fill(text)
        with page.expect_download() as event:
            page.locator(".st-key-download-strategy button:visible").click(delay=delay_ms)
        assert Path(event.value.path()).read_text(encoding="utf-8") == text
        assert event.value.suggested_filename == "mine.toml"

    box.fill(MINE)
    page.locator(".st-key-save-strategy button:visible").click()
    page.get_by_text("Saved as mine.toml").wait_for()
    assert (home("strategies") / "mine.toml").read_text(encoding="utf-8") == MINE

    box.fill(unsaved := MINE + "# more\n")
    page.get_by_role("link", name="Runs").click(delay=600)
    box.wait_for(state="detached")
    page.get_by_role("link", name="What if").first.click()
    expect(box).to_have_value(unsaved, timeout=60_000)
    wait_until(lambda: "strategy=draft" in page.evaluate("location.search"), 60)
    page.reload()
    expect(box).to_have_value(unsaved, timeout=60_000)
