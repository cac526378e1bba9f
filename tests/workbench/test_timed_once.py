"""A comparison that was stopped in its second round has no intervals, and whatever reads it says so."""

import json
import math
import re

import pytest

import engine
from engine.analysis.compare.across import Chosen, across_table
from engine.analysis.compare.headline import TIMED_ONCE
from engine.analysis.compare.repeat import run_options
from engine.cli.compare import _show_and_save
from engine.report.figures.step_times import step_time_figure
from engine.util.files import home
from tests.profiles import made_up_profile
from tests.workbench.helpers import charts, open_alone, open_page, rerun, words

NOT_A_NUMBER = re.compile(r"\b(nan|inf|infinity)\b", re.IGNORECASE)


@pytest.fixture
def profile():
    made = made_up_profile(runs=[("serial", 0), ("dedup", 0), ("lookahead", 1)], steps=4)
    for run in made.runs:
        run.seconds, run.speedup_low, run.speedup_high = run.seconds[:1], 0.0, math.inf
    made.save(home("profiles") / "stopped.dgnn")
    return engine.load_profile(home("profiles") / "stopped.dgnn")


def shown(app):
    figures = [f"{metric.value} {metric.delta}" for metric in app.metric]
    tables = [table.value.to_csv() for table in (*app.dataframe, *app.table)]
    return "\n".join([words(app.main), *figures, *tables, json.dumps(charts(app))])


def test_the_app_calls_no_winner_and_shows_no_impossible_number(profile):
    app = open_page()
    assert TIMED_ONCE in words(app) and "repeats disagree" not in words(app)
    for tab in [tab.label for tab in app.tabs]:
        assert not NOT_A_NUMBER.search(shown(rerun(app, tab))), tab
    assert not NOT_A_NUMBER.search(shown(open_alone("what_if")))


def test_the_command_and_the_exports_say_that_there_is_no_interval(profile, tmp_path, capsys):
    _show_and_save(profile, None, json=True)
    assert {run["speedup_high"] for run in json.loads(capsys.readouterr().out)["runs"]} == {None}
    _show_and_save(profile, None, json=False)
    assert "once" in (printed := capsys.readouterr().out) and not NOT_A_NUMBER.search(printed)
    report = (
        engine.export(profile, tmp_path / "report.html").read_text(encoding="utf-8").partition("<main>")[2]
    )
    assert TIMED_ONCE in report and not NOT_A_NUMBER.search(report)
    assert engine.export(profile, tmp_path / "speedups.svg", figure="speedups").stat().st_size
    assert run_options(profile.runs[0])["repeats"] == 2


def test_side_by_side_it_is_not_clearly_ahead_of_any_run(profile):
    whole = made_up_profile()
    chosen = [Chosen("A", profile, run) for run in profile.runs[:2]] + [Chosen("B", whole, whole.runs[-1])]
    assert all("timed only once" in word for word in across_table(chosen)["Its step is"][1:])
    assert not NOT_A_NUMBER.search(step_time_figure(profile.runs).to_json())
