"""The Compare page's tabs after the timelines: what each opens with, and what it remembers."""

import re

from engine.instrument import machine
from tests.profiles import made_up_profile, made_up_worker_profile
from tests.workbench.helpers import open_page, rerun, words
from workbench.compare.advice import LABELS
from workbench.compare.tabs import TABS


def open_tab(app, name):
    return next(tab for tab in rerun(app, name).tabs if tab.label == name)


def test_each_tab_opens_with_one_sentence_and_names_no_flag_or_absent_gpu(recorded, monkeypatch):
    monkeypatch.setattr(machine, "gpu_available", lambda: False)
    app = recorded(made_up_worker_profile())
    for name in TABS.keys() - {"Downloads"}:
        tab = open_tab(app, name)
        assert re.fullmatch(r"\*\*((?!\. ).)+\.\*\*", tab.markdown[0].value), name
        prose = re.sub("`.*`", "", words(tab))
        assert not re.findall(r"--\w+|\bprofile\b|(?:Try|Use) .*GPU", prose), name
        assert tab.expander and not any(fold.proto.expanded for fold in tab.expander), name


def test_every_control_that_advice_names_is_in_the_sidebar(recorded):
    sidebar = recorded(made_up_profile()).sidebar
    assert set(LABELS.values()) <= {
        control.label.partition(" (")[0] for control in (*sidebar.button_group, *sidebar.number_input)
    }


def test_the_tabs_choices_survive_a_reload(recorded):
    app = recorded(made_up_worker_profile())
    chosen = {}
    for name, key in (("Speedups", "team"), ("Sweeps", "sweep"), ("Workers", "traffic")):
        box = rerun(app, name).selectbox(key)
        chosen[name, key] = next(option for option in box.options if option != box.value)
        box.select(chosen[name, key])
        rerun(app)
    rerun(app, "Details").button_group("counter").set_value("host_memory")
    reloaded = open_page(**rerun(app).query_params)
    assert reloaded.button_group("counter").value == "host_memory"
    assert {(name, key): rerun(reloaded, name).selectbox(key).value for name, key in chosen} == chosen
