import dataclasses
import sqlite3
from contextlib import closing

import pytest

from engine.analysis.compare.headline import headlines
from engine.errors import InputError
from engine.util.files import home
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import HOSTILE, made_up_profile
from tests.workbench.helpers import open_alone, rerun, wait_until, words
from workbench.jobs.job import Request, new_id, start_job
from workbench.runs import listing, store
from workbench.store import library


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """One shipped comparison; and a comparison, a kernel profile and a broken file that were copied in."""
    (tmp_path / "shipped").mkdir()
    monkeypatch.setattr(library, "RECORDED", tmp_path / "shipped")
    made_up_profile().save(library.RECORDED / "example.dgnn")
    made_up_profile(graph_name="wiki", gpu=None).save(library.profile_path("mine"))
    made_up_kernel_profile().save(library.profile_path("attention"))
    library.profile_path("broken").write_text("not a profile")
    return library.all_entries()


def listed(app):
    return {button.key.removeprefix("rename-") for button in app.button if button.label == "Rename"}


def names():
    return {key: entry.name for key, entry in library.all_entries().items()}


def test_every_kind_is_listed_without_being_loaded_and_the_url_searches(shelf, monkeypatch):
    monkeypatch.setattr(library, "load_profile", None)
    store.rename(shelf["attention"], HOSTILE)
    app = open_alone("runs", profile="mine")
    assert listed(app) == set(shelf) == {"recorded/example", "mine", "attention", "broken"}
    assert "4 runs of serial, dedup and lookahead · 8 cores of Made-up CPU · 2026-01-02" in words(app)
    assert "tgn on wiki :gray-badge[From a saved file] :blue-badge[Shown on Compare]" in words(app)
    assert (
        headlines(made_up_profile().runs)[0].sentence in words(app) and words(app).count("on Compare]") == 1
    )
    assert "is not a readable profile" in words(app) and " ".join(HOSTILE.split()) in words(app)
    assert not any("![i](" in element.value for element in app.markdown)
    assert listed(open_alone("runs", search="LOOKAHEAD gpu")) == {"recorded/example"}
    assert listed(open_alone("runs", search="图")) == {"attention"}


def test_a_long_list_has_pages_and_a_search_finds_what_is_on_any(shelf, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 3)
    assert listed(open_alone("runs", page="2")) == {"recorded/example"}
    assert listed(open_alone("runs", page="9")) == set(shelf) - {"recorded/example"}
    assert listed(open_alone("runs", page="2", search="wiki")) == {"mine"}


def test_a_name_leaves_the_file_alone_and_two_alike_stay_apart(shelf):
    before = shelf["mine"].path.read_bytes()
    for key in ("mine", "recorded/example"):
        store.rename(shelf[key], " best  run ")
    assert (names()["recorded/example"], names()["mine"]) == ("best run", "best run (2)")
    store.rename(shelf["mine"], "")
    assert names()["mine"] == "tgn on wiki" and shelf["mine"].path.read_bytes() == before


def test_deleting_asks_first_and_spares_what_ships(shelf):
    app = open_alone("runs")
    assert app.button("delete-mine").click().run().button("confirm-mine") and shelf["mine"].path.exists()
    assert app.button("delete-recorded/example").disabled
    with pytest.raises(InputError, match="ships with the workbench"):
        store.delete(shelf["recorded/example"])


def test_deleting_takes_the_name_and_the_jobs_folder_too(shelf):
    job = start_job(new_id(), Request(kind="compare", title="nothing", commands=[]))
    wait_until(lambda: job.state != "running")
    made_up_profile().save(library.profile_path(job.id))
    entry = library.all_entries()[job.id]
    store.rename(entry, "doomed")
    store.delete(entry)
    assert not any(path.exists() for path in (entry.path, entry.name_file, job.folder))
    assert set(library.all_entries()) == set(shelf)


def test_an_upload_gets_a_file_of_its_own_whatever_it_is_called(shelf, tmp_path):
    made_up_profile(steps=4).save(tmp_path / "theirs.dgnn")
    data, mine = (tmp_path / "theirs.dgnn").read_bytes(), shelf["mine"].path.read_bytes()
    entry = store.add("../profiles/mine.dgnn", data)
    assert (entry.origin, entry.name, entry.path.parent) == (
        "uploaded",
        "tgn on made-up, 4 steps",
        home("profiles"),
    )
    assert (entry.path.read_bytes(), shelf["mine"].path.read_bytes()) == (data, mine)
    with pytest.raises(InputError, match="already here"):
        store.add("again.dgnn", data)


@pytest.mark.parametrize(
    "damage",
    [
        "PRAGMA application_id = 0",
        "UPDATE meta SET value = '7' WHERE key = 'created'",
        "UPDATE runs SET seconds = '[\"soon\"]'",
        "DROP TABLE waits",
    ],
)
def test_a_damaged_upload_is_refused_by_its_own_name_and_not_kept(damage, tmp_path):
    made_up_profile().save(path := tmp_path / "theirs.dgnn")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(damage)
    with pytest.raises(InputError, match=r"^sent\.dgnn is not a readable profile"):
        store.add("sent.dgnn", path.read_bytes())
    assert list(home("profiles").iterdir()) == []


def test_the_url_reopens_a_comparison_which_warns_of_other_hardware(shelf):
    app = open_alone(
        "runs", view="Side by side", run=["mine:0", "recorded/example:3", "gone:0", "mine:99", "?"]
    )
    text = words(app)
    assert "not on offer" in app.toast[0].value and app.multiselect("run").value == [
        "mine:0",
        "recorded/example:3",
    ]
    assert "lookahead, depth 2 [B] has the shortest step" in text
    assert "differ in hardware" in app.expander[0].label and "no GPU used in A, but Made-up GPU in B" in text
    assert "A step of lookahead, depth 2 [B] takes" in text
    assert list(app.dataframe[0].value["Its step is"]) == ["reference", "shorter"]


def test_rename_starts_from_its_own_results_name_after_another_was_left_open(shelf):
    app = open_alone("runs")
    assert app.button("rename-mine").click().run().text_input[-1].value == "tgn on wiki"
    assert app.button("rename-attention").click().run().text_input[-1].value == names()["attention"]


def test_search_takes_pasted_names_and_finds_only_what_a_row_shows(shelf):
    profile = made_up_profile(graph_name="other", labels=[f"{n}, kernels fused" for n in "abcd"])
    profile.command += " --kernels=fused --unseen"
    profile.save(library.profile_path("fused"))
    store.rename(shelf["mine"], "at 10:15")
    app = open_alone("runs")
    assert "\N{WORD JOINER}" not in "".join(element.value for element in app.markdown)
    for search, found in {
        "at 10:\N{WORD JOINER}15": {"mine"},
        f"“{shelf['recorded/example'].title}”": {"recorded/example"},
        "Kernels": {"attention"},
        "unseen": set(),
    }.items():
        app.text_input("search").set_value(search)
        assert listed(rerun(app)) == found, search


def save(key, change=None, created="2026-01-02T03:04:05+00:00", **options):
    profile = dataclasses.replace(made_up_profile(steps=16, gpu=None, **options), created=created)
    for run in profile.runs:
        run.config = dataclasses.replace(run.config, **change or {})
    profile.save(library.profile_path(key))


def test_names_differ_by_the_settings_that_do_and_by_the_time_only_where_none_does(shelf):
    save("batch", {"batch_size": 600})
    save("seed", {"batch_size": 600, "seed": 7})
    save("early", {"dim": 8})
    save("late", {"dim": 8}, created="2026-03-15T12:00:00+00:00")
    save("pair", graph_name="wiki", runs=[("serial", 0), ("stale", 1)])
    named = names()
    assert named["recorded/example"] == "tgn on made-up" and named["attention"].startswith("gt attention on ")
    assert (named["batch"], named["seed"]) == (
        "tgn on made-up, batch 600",
        "tgn on made-up, batch 600, seed 7",
    )
    assert named["pair"] == "tgn on wiki, serial and stale"
    assert named["late"].startswith("tgn on made-up, dim 8, 1") and " Jan " in named["early"]


def test_a_check_of_a_prediction_is_named_as_one(shelf):
    job = start_job(new_id(), Request(kind="compare", title="it", commands=[], checks="0123"))
    wait_until(lambda: not job.active)
    save(job.id, graph_name="wiki")
    assert (names()[job.id], names()["mine"]) == ("check of a prediction for tgn on wiki", "tgn on wiki")


def test_a_page_names_its_results_once_however_many_links_it_has(shelf, monkeypatch):
    calls, tell_apart = [], library.tell_apart
    monkeypatch.setattr(library, "tell_apart", lambda traits: calls.append(1) or tell_apart(traits))
    save("new")
    open_alone("runs")
    assert len(calls) == 1
