"""What Compare says and draws before any click."""

import html
import re

import pytest
from typer.main import get_command

from engine.analysis.compare.headline import headlines
from engine.cli.main import build
from engine.profile.profile import load_profile
from engine.report.figures.causes import path_figure
from engine.report.figures.difference import difference_figure
from engine.report.figures.stage_bars import stage_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.window import cut_window, default_runs
from tests.profiles import made_up_profile
from tests.workbench.helpers import charts, open_alone, open_page, rerun, words
from workbench.store import library

LABELS = ["serial", "dedup", "shallow", "deep"]


def plain(markup):
    return html.unescape(re.sub("<.*?>", "", markup))


def notes(app):
    return [plain(note["text"]) for note in charts(app)[0]["layout"]["annotations"]]


def verdict(app):
    return re.sub(r"\\(.)|\*\*", r"\1", app.main.markdown[0].value)


def with_speedups(*speedups, margin=0.3):
    profile = made_up_profile(labels=LABELS)
    for run, speedup in zip(profile.runs[1:], speedups, strict=True):
        run.speedup, run.speedup_low, run.speedup_high = speedup, speedup - margin, speedup + margin
    return profile


def test_one_sentence_leads_to_each_strategys_speedup_and_timeline_and_the_command_folds_away():
    profile, app = load_profile(library.RECORDED / "tgn.dgnn"), open_page()
    best = max(profile.runs, key=lambda run: run.speedup)
    assert verdict(app) == (
        f"lookahead at depth {best.depth} wins: it trains {best.speedup:.2f}× as fast as serial, "
        "the baseline."
    )
    assert not (app.metric or app.main.info or app.main.warning)
    fastest = {run.strategy: run.speedup for run in sorted(profile.runs, key=lambda run: run.speedup)}
    assert charts(app)[0]["data"][-1]["x"] == list(fastest.values())
    assert any(note.startswith(f"{best.label}   Depth {best.depth}: works") for note in notes(app))
    assert "dgnn compare" in words(app.main.get("popover")[0])
    assert "Next] This is an example. Press Run" in words(app)
    assert all(f"{word}: " in words(app.main) for word in ("Step", "Lane", "Span", "Critical path"))
    assert "Runs" not in [tab.label for tab in app.tabs]


def test_a_longer_bar_than_the_winners_is_called_a_tie(recorded):
    app = recorded(with_speedups(2.76, 2.7, 2.83))
    assert verdict(app) == (
        "dedup is the best choice, 2.76× as fast as serial: it is the simplest of 3 runs that tie "
        "within noise."
    )
    assert notes(app)[notes(app).index("2.83×") + 1].startswith("tie")
    assert "3 of 4 runs: each strategy at its best depth" in charts(app)[0]["layout"]["title"]["text"]
    assert "2.76×best choice" in notes(rerun(app, "Speedups"))


def test_a_step_that_is_drawn_at_another_pace_than_is_stated_says_so_and_why():
    app = open_page()
    assert any(re.fullmatch(r"baseline · 3.35 ms a step \(2.9\d drawn\)", note) for note in notes(app))
    assert "planning that is out of view" in charts(app)[0]["layout"]["xaxis"]["title"]["text"]
    assert "3.36 ms drawn, 3.35 ms timed" in notes(rerun(app, "Explain"))

    runs = made_up_profile().runs[:1]
    figure = timeline_figure(runs, cut_window(runs, 0, 1000), headlines(runs))
    assert not any("drawn)" in note.text for note in figure.layout.annotations)
    runs[0].ms_per_step /= 2
    figure = timeline_figure(runs, cut_window(runs, 0, 1000), headlines(runs))
    assert any("drawn)" in note.text for note in figure.layout.annotations)
    assert "one extra pass" in figure.layout.xaxis.title.text


def test_the_winner_comes_with_the_command_that_trains_with_it():
    folded = words(open_page().main.get("popover")[1])
    verb, _, *options = re.search(r"dgnn (.*?) `", folded)[1].split()
    assert verb == "train" and {"--strategy=lookahead", "--depth=1", "--batch-size=2000"} <= set(options)
    known = {flag for param in get_command(build()).commands[verb].params for flag in param.opts}
    assert {option.partition("=")[0] for option in options} <= known


def test_repeats_comes_first_when_the_page_asks_for_more():
    for margin, first in ((0.1, False), (1.5, True)):
        with_speedups(2, 2, 2, margin=margin).save(library.profile_path(f"mine-{first}"))
        app = open_page(profile=f"mine-{first}")
        assert ("Raise Repeats" in words(app.main)) == (app.sidebar.number_input[0].key == "repeats") == first


def test_a_lead_within_noise_wins_nothing(recorded):
    app = recorded(with_speedups(1.03, 1.03, 1.04))
    assert verdict(app) == "No run is clearly faster than serial, the baseline."
    assert [note.split(" · ")[0] for note in notes(app) if " · " in note] == [
        "baseline",
        *["no clear gain"] * 2,
    ]


def test_a_wrong_run_never_wins_and_is_drawn_at_any_depth(recorded):
    profile = with_speedups(2, 3, 5)
    profile.runs[2].matches = profile.runs[3].matches = False
    app = recorded(profile)
    assert verdict(app).endswith("but its result is wrong.") and "Wrong result" in app.error[0].value
    assert sum(note.startswith("wrong result") for note in notes(app)) == 2


def test_the_window_and_the_tab_survive_a_reload(recorded):
    app = recorded(made_up_profile(labels=LABELS))
    assert not app.query_params
    for change in (
        lambda: app.multiselect("shown").set_value(["serial", "deep"]),
        lambda: app.slider("after-step").set_value(1),
        lambda: app.select_slider("show-ms").set_value(app.select_slider("show-ms").value / 2),
        lambda: app.toggle("critical-path").set_value(False),
        lambda: app.toggle("side-lanes").set_value(False),
    ):
        before = charts(app)
        change()
        assert charts(rerun(app)) != before
    assert charts(open_page(**rerun(rerun(app, "Details"), "Timelines").query_params)) == charts(app)
    assert "the figures of each run" in words(open_page(tab="Details"))


def test_no_heading_gives_a_tracing_overhead():
    runs = made_up_profile().runs
    runs[0].traced_seconds /= 2
    for answers in ((), headlines(runs)):
        figure = timeline_figure(runs, cut_window(runs, 0, 10), answers)
        assert not re.search(r"overhead|-\d+%", plain(str(figure.layout.annotations)))


def test_idle_time_is_striped_and_the_compute_lane_says_how_much():
    (run,) = made_up_profile(runs=[("lookahead", 1)], steps=3, gpu=None).runs
    wall = run.traced_seconds * 1e3
    figure = timeline_figure([run], cut_window([run], 0, wall), gaps=True)
    idle = figure.data[0]
    assert idle.marker.pattern.shape and idle.marker.pattern.fgcolor.startswith("#")
    said = {note.y: note.text for note in figure.layout.annotations if note.text.endswith("% idle")}
    lanes = dict(zip(figure.layout.yaxis.ticktext, figure.layout.yaxis.tickvals, strict=True))
    assert list(said) == [lanes["compute"]]
    assert list(idle.marker.opacity == 1) == list(idle.y == lanes["compute"])
    for row, text in said.items():
        assert int(text.partition("%")[0]) == pytest.approx(100 * idle.x[idle.y == row].sum() / wall, abs=1)


def test_legends_say_what_each_stage_does_and_no_stage_is_called_step():
    runs = made_up_profile().runs
    shown = default_runs(runs, headlines(runs))
    timeline = timeline_figure(shown, cut_window(shown, 0, 1000))
    for figure in (timeline, stage_figure(runs), path_figure(runs)):
        names = {plain(trace.name) for trace in figure.data}
        assert {"optimiser: apply Adam", "backward: gradients"} <= names
    assert all("<i>" in trace.hovertemplate for trace in timeline.data)
    for figure in (path_figure(runs), difference_figure(runs[0], runs[2])):
        names = {trace.name for trace in figure.data}
        assert any("optimiser" in name for name in names) and not any(name.endswith("step") for name in names)


def test_a_predicted_timeline_shows_idle_time_on_each_lane():
    figure = charts(open_alone("what_if"))[0]
    idle = figure["data"][0]
    assert idle["meta"] == "idle" and idle["marker"]["pattern"]["shape"]


@pytest.mark.parametrize(
    ("page", "tab"),
    [("compare", tab) for tab in ("Timelines", "Explain", "Speedups", "Redundancy", "Exactness", "Details")]
    + [("what_if", "Depth and workers"), ("graphs", None)],
)
def test_each_chart_says_whether_high_is_good(page, tab):
    """`draw.chart` requires the words. This checks that they reach the page, and say something."""
    drawn = [chart for chart in charts(open_alone(page, **{"tab": tab} if tab else {})) if chart["data"]]
    assert drawn and all(re.search("better|means", chart["layout"]["title"]["text"]) for chart in drawn)
