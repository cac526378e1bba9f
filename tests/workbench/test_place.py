"""The current result, its settings and the job, as the user moves between pages."""

import os
from urllib.parse import parse_qs

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from engine.strategies.named import PREFETCH
from engine.util.files import home
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile
from tests.workbench.helpers import (
    open_alone,
    open_page,
    press_for_command,
    rerun,
    wait_for_jobs,
    words,
    write_events,
)
from workbench.jobs.job import Request, new_id, start_job
from workbench.store import own_strategies
from workbench.store.library import profile_path
from workbench.store.own_graphs import add_path
from workbench.widgets import url

ASKED = "--model=jodie --strategy=dedup,lookahead --depth=3 --batch-size=600 --repeats=7 --dim=64 --seed=5"


def save(key, age=0, options="", profile=None):
    profile = profile or made_up_profile(gpu=None)
    profile.command = f"dgnn compare communities {options}"
    profile.save(path := profile_path(key))
    os.utime(path, (2e9 - age, 2e9 - age))


def links(app):
    """Each page's query, by the label of its link."""
    return {link.proto.label: parse_qs(link.proto.query_string) for link in app.get("page_link")}


def current(app):
    return app.selectbox("profile").value


@pytest.mark.parametrize("page", ["compare", "what_if"])
def test_with_nothing_chosen_the_latest_result_opens_and_the_recording_only_without_one(page):
    assert current(open_alone(page)) == "recorded/tgn"
    save("older", age=9)
    save("latest", age=5)
    save("kernels", profile=made_up_kernel_profile())
    profile_path("damaged").write_text("no profile")
    os.utime(profile_path("damaged"), (2e9, 2e9))
    assert (current(open_alone(page)), current(open_alone("kernels"))) == ("latest", "kernels")


def test_the_chosen_results_go_along_to_every_page():
    save("older", age=9)
    save("latest")
    save("kernels", profile=made_up_kernel_profile())
    app = open_alone("kernels", profile="older")
    app.selectbox("profile").select("recorded/kernels")
    pages = ("Compare", "What if", "Kernels", "Graphs", "Traces", "Runs")
    wanted = {"profile": ["older", "recorded/kernels"]}
    assert [links(rerun(app))[page] for page in pages] == [wanted] * len(pages)
    assert current(open_alone("what_if", **wanted)) == "older"


def test_the_users_graph_goes_along_from_the_graphs_page(tmp_path):
    mine = add_path(str(write_events(tmp_path / "mine.csv", 300)))
    assert links(open_alone("graphs", graph=mine))["Compare"] == {"graph": [mine]}
    assert links(open_alone("graphs", graph="hubs"))["Compare"] == {}


@pytest.mark.parametrize("page", ["what_if", "kernels", "graphs", "traces", "runs"])
def test_every_page_shows_the_job_and_then_a_notice_and_the_way_to_its_result(page, shell_jobs, tmp_path):
    made_up_profile().save(made := tmp_path / "made")
    job_id, go = new_id(), tmp_path / "go"
    script = f"until [ -e {go} ]; do sleep 0.02; done; cp {made} {profile_path(job_id)}"
    start_job(job_id, Request(kind="compare", title="mine", commands=[[script]]))
    app = open_alone(page, job=job_id)
    assert "Running: mine" in app.get("progress")[0].proto.text and links(app)["Compare"] == {"job": [job_id]}

    go.touch()
    wait_for_jobs()
    rerun(app)
    if page == "what_if":
        assert (current(app), app.toast[0].value) == (job_id, "Finished: mine.")
    else:
        assert "Finished: mine." in words(app)
    assert links(app)["Compare"]["profile"] == [job_id]


def test_opening_a_result_loads_its_settings_so_that_one_edit_changes_one_thing(launched):
    save("mine", options=ASKED)
    app = open_page()
    app.number_input("batch_size").set_value(300)
    command = press_for_command(rerun(app), launched)
    assert set(ASKED.replace("600", "300").split()) <= set(command)

    app.checkbox("keep").uncheck()
    assert "--dim=64" not in press_for_command(rerun(app), launched)


def test_values_that_a_result_compared_are_compared_again_until_one_is_typed(launched):
    save("mine", options="--batch-size=100,400")
    app = open_page()
    assert "--batch-size=100,400" in press_for_command(app, launched)
    app.number_input("batch_size").set_value(50)
    assert "--batch-size=50" in press_for_command(rerun(app), launched)


@pytest.mark.parametrize("saved", [True, False])
def test_a_results_own_strategy_runs_again_as_it_was_measured(launched, saved):
    text = PREFETCH.to_toml().replace('"prefetch"', '"mine"', 1)
    profile = made_up_profile(runs=[("serial", 0), ("prefetch", 1)], gpu=None)
    object.__setattr__(profile.runs[1].config, "strategy", text)
    save("mine", options="--strategy=serial,mine.toml", profile=profile)
    own_strategies.save(text if saved else text.replace(PREFETCH.summary, "Changed since."))
    (given,) = (flag for flag in press_for_command(open_page(), launched) if flag.startswith("--strategy="))
    baseline, file = given.removeprefix("--strategy=").split(",")
    assert (baseline, (home("") / file).read_text()) == ("serial", text)


def test_a_strangers_command_gives_the_sidebar_no_code_no_file_and_no_crash(launched):
    options = "--model=evil.py:Net --strategy=/etc/x.toml --out=/tmp/x --depth=x --checkpoint=/tmp --workers="
    save("theirs", options=f"{options} --steps={10**30}")
    command = " ".join(press_for_command(open_page(), launched))
    assert not any(word in command for word in ("evil", "/etc", "/tmp/x", "checkpoint"))


def test_a_reload_keeps_the_sidebar_and_another_result_replaces_it(launched):
    save("other", age=9, options=ASKED)
    save("latest")
    app = open_page()
    app.number_input("repeats").set_value(9)
    app.pills("depth").set_value([8])
    reloaded = open_page(**rerun(app).query_params)
    assert {"--repeats=9", "--depth=8"} <= set(press_for_command(reloaded, launched))

    reloaded.selectbox("profile").select("other")
    assert {"--repeats=7", "--depth=3"} <= set(press_for_command(rerun(reloaded), launched))


def test_a_result_from_elsewhere_does_not_change_what_run_measures(launched):
    save("shown", age=9)
    app = open_page()
    save("newer", options=ASKED)
    assert "--model=tgn" in press_for_command(app, launched)


def test_callbacks_that_a_link_has_overtaken_change_the_page_that_was_left_and_not_the_next(monkeypatch):
    save("mine")
    monkeypatch.setattr(url, "_script", lambda: st.session_state["page"])
    callbacks = {}
    for widget in (st.selectbox, st.number_input):

        def note(*args, draw=widget, **settings):
            callbacks[settings["key"]] = settings.get("on_change")
            return draw(*args, **settings)

        monkeypatch.setattr(st, widget.__name__, note)

    def script(callbacks):
        import streamlit as st

        from workbench.widgets import url
        from workbench.widgets.frame import draw_page

        st.session_state["page"] = "what_if"
        draw_page("what_if")
        st.session_state["page"] = "runs"
        st.query_params.clear()
        url.arrive("runs")
        for callback in filter(None, callbacks.values()):
            callback()
        st.session_state["left"] = url.left_at("what_if")

    app = AppTest.from_function(script, args=[callbacks], default_timeout=120)
    app.query_params.update(tab="Strategy", depth="3")
    rerun(app)
    assert {"profile", "depth"} <= callbacks.keys()
    assert (dict(app.query_params), app.session_state["left"]) == ({}, {"tab": ["Strategy"], "depth": ["3"]})


def test_a_click_that_overtakes_the_new_address_still_runs_with_the_edit(blank, launched):
    app = blank()
    rerun(app.number_input("repeats").set_value(3).root)
    app.query_params.clear()
    assert "--repeats=3" in press_for_command(app, launched)


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("repeats", 1, "Repeats must be from 2 to 1,000, not 1."),
        ("batch_size", 0, "Batch size must be from 1"),
        ("steps", -4, "Steps must be from 1"),
    ],
)
def test_a_number_out_of_range_stops_run_and_says_why(blank, launched, field, value, reason):
    app = blank()
    assert not app.number_input(field).proto.has_min  # or the browser would keep the number to itself
    app.number_input(field).set_value(value)
    app.button("run").click()
    assert reason in words(rerun(app).sidebar) and app.button("run").disabled and not launched
