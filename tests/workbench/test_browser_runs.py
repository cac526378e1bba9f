"""The Runs page in Chromium: its history, its dialogs, and text copied from it."""

import re

import pytest

from tests.profiles import made_up_profile
from workbench.runs import store
from workbench.store import library

pytestmark = pytest.mark.browser


def test_search_tick_open_and_back_then_rename_one_after_leaving_another(visit):
    for key in "ab":
        made_up_profile(graph_name=f"shop-{key}").save(library.profile_path(key))
    store.rename(library.all_entries()["a"], name := "shop at 10:15 -> www.x.invalid")
    page = visit("runs")
    first, second = (page.locator(f".st-key-saved-{key}") for key in "ab")
    assert first.locator("strong").first.inner_text() == name

    search = page.get_by_role("textbox", name="Search")
    search.fill("shop")
    search.press("Enter")
    page.get_by_text(re.compile(r"2 of \d+ results")).wait_for()
    for row, chosen in ((first, "1 run chosen"), (second, "2 runs chosen")):
        row.get_by_text("Side by side").click()
        page.get_by_text(chosen).wait_for()
    first.get_by_role("link", name="Open").click()
    page.locator(".st-key-provenance").wait_for()
    page.go_back()
    page.get_by_text(re.compile(r"2 of \d+ results · 2 runs chosen")).wait_for()
    assert search.input_value() == "shop"
    page.get_by_role("checkbox", name="Side by side", checked=True).nth(1).wait_for(state="attached")

    field = page.get_by_role("textbox", name="Name")
    first.get_by_role("button", name="Rename").click()
    field.fill("not saved")
    page.keyboard.press("Escape")
    field.wait_for(state="detached")
    second.get_by_role("button", name="Rename").click()
    page.get_by_role("button", name="Save").click()
    field.wait_for(state="detached")
    assert [library.all_entries()[key].name for key in "ab"] == [name, "tgn on shop-b"]
