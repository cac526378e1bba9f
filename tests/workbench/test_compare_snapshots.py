"""The Compare page with snapshot models."""

import dataclasses
import re

import pytest

from engine.graphs.load import load_graph
from engine.graphs.load_snapshots import as_snapshots
from engine.interop.nsight import find_nsys
from engine.models.specs import EVENT_MODELS, SNAPSHOT_MODELS
from engine.profile.profile import Profile, load_profile
from engine.profile.run import GraphInfo
from engine.util.files import home
from tests.profiles import joined, made_up_profile, made_up_snapshot_profile
from tests.workbench.helpers import charts, press_and_wait, press_for_command, rerun, words
from workbench.compare.capture import capture_arguments
from workbench.graph_picker import GENERATED
from workbench.jobs.job import Request
from workbench.store.library import Entry
from workbench.store.own_graphs import add_path
from workbench.store.readings import change_reading


def choose(app, *models, graphs=None):
    if graphs:
        app.multiselect("graph").set_value(graphs)
    if models:
        app.button_group("model").set_value(list(models))
    return rerun(app)


def enabled(app):
    fields = [*app.sidebar.number_input, *app.sidebar.text_input]
    return {field.label for field in fields if not field.disabled}


def test_each_model_gets_only_its_own_controls(blank, launched):
    app, cutting = blank(), {"Window", "Stride", "Snapshots a step"}
    assert app.button_group("model").options == [*EVENT_MODELS, *SNAPSHOT_MODELS]
    assert not cutting & enabled(app)
    app.number_input("batch_size").set_value(50)
    app.button_group("strategy").select("stale")

    choose(app, "dysat")
    assert cutting <= enabled(app)
    assert not {"Batch size", "Cache (MiB)"} & enabled(app)
    assert app.button_group("strategy").options == ["serial", "dedup", "prefetch", "lookahead", "auto"]
    assert "every snapshot of every step" in app.button_group("strategy").help
    app.text_input("window").set_value(" 2000 ")
    app.number_input("snapshots").set_value(3)
    given = press_for_command(app, launched)
    assert {"--model=dysat", "--window=2000", "--snapshots=3"} <= set(given)
    assert not re.search("batch-size|stride|stale", " ".join(given))

    choose(app, "dysat", "tgn")
    assert "16 runs to measure" in words(app.sidebar)
    assert {"--model=tgn,dysat", "--window=2000", "--batch-size=50"} <= set(press_for_command(app, launched))

    choose(app, "tgcn").number_input("cache").set_value(0)
    assert "--cache=0" in press_for_command(app, launched)


@pytest.mark.parametrize(
    ("graph", "settings", "reason"),
    [
        (GENERATED, {"window": "*soon*"}, "cannot be '*soon*'"),
        (GENERATED, {"window": "7d", "stride": "100"}, "mix a count of events with a duration"),
        ("communities", {"window": "50000"}, "leaves no second snapshot"),
        ("communities", {"stride": "4000"}, "has 3 snapshots, too few to train on 4 a step"),
    ],
)
def test_lengths_that_cannot_work_are_refused_before_run(blank, graph, settings, reason):
    app = choose(blank(), "tgcn", graphs=[graph])
    for name, value in settings.items():
        app.text_input(name).set_value(value)
    assert rerun(app).button("run").disabled
    assert reason in words(app.sidebar)


def test_a_signal_sample_takes_no_event_model_no_window_and_no_reading_option(blank, launched):
    app = choose(blank(), "tgn", "dysat", graphs=[GENERATED])
    app.text_input("window").set_value("2000")
    choose(app, graphs=[GENERATED, "epidemic"])
    assert app.button_group("model").options == list(SNAPSHOT_MODELS)
    assert "epidemic is already in snapshots" in words(app.sidebar)
    assert not {"Window", "Stride"} & enabled(app)
    given = press_for_command(app, launched)
    assert {"epidemic", "--model=dysat"} <= set(given)
    assert not re.search("--window", " ".join(given))
    change_reading(GENERATED, {"rows": 9000})
    assert rerun(app).button("run").disabled and "and epidemic differ in “Rows”" in words(app)


def test_a_users_snapshot_file_is_recognised(blank, launched, tmp_path):
    path = tmp_path / "*weeks*.csv"
    path.write_text("src,dst,snapshot\n" + "".join(f"{i % 7},{i % 5 + 7},{i // 10}\n" for i in range(200)))
    app = blank(graph=(graph := add_path(str(path))))
    app.button(f"reading-{graph}").click()
    assert "*weeks*.csv is already in snapshots" in words(rerun(app).sidebar)
    assert not {"Feature columns", "Window"} & enabled(app)
    assert {str(path), f"--model={SNAPSHOT_MODELS[0]}"} <= set(press_for_command(app, launched))


def test_run_measures_a_snapshot_model_and_shows_its_overlap(blank, jobs_in_process):
    app = choose(blank(), graphs=["epidemic"])
    app.button_group("strategy").set_value(["serial", "dedup"])
    app.number_input("steps").set_value(3)
    app.number_input("repeats").set_value(2)
    press_and_wait(app, "run")
    (path,) = home("profiles").iterdir()
    assert [run.label for run in load_profile(path).runs] == ["serial", "dedup"]
    assert "a snapshot shares 90% of its edges" in words(rerun(app, "Redundancy"))
    assert "Of 6 snapshots, dedup sent 5 as a difference and 1 whole" in words(app)


def test_no_tab_speaks_of_rows_or_batches_for_a_snapshot_model(recorded):
    app = recorded(made_up_snapshot_profile(task="signals"))
    assert "made-up, 64 snapshots · tgcn · 4 snapshots a step" in words(app)
    assert "a first epoch's figures" in words(app)
    for tab in [tab.label for tab in app.tabs if tab.label != "Downloads"]:
        shown = words(rerun(app, tab).main) + str([chart["data"] for chart in charts(app)])
        assert not re.search(r"\b(rows?|batch(es)?|events)\b", shown), tab


def test_a_profile_of_both_kinds_shows_each_in_its_own_terms(recorded):
    snapshots = [made_up_snapshot_profile(model, task="signals") for model in ("evolvegcn", "dysat")]
    app = recorded(joined(made_up_profile(), *snapshots))
    assert [name.partition(":")[0] for name in app.main.button_group[0].options] == [
        "tgn",
        "evolvegcn",
        "dysat",
    ]
    assert "a first epoch's figures" not in words(app)
    assert len(charts(rerun(app, "Exactness"))) == 2
    assert not rerun(app, "Details").error

    rows, *others = charts(rerun(app, "Redundancy"))
    assert (len(rows["layout"]["yaxis"]["ticktext"]), len(others)) == (4, 4)
    assert "evolvegcn reads only a step's last snapshot" in words(app)
    assert "still needs their edges" in words(app)
    app.selectbox("sent").select("dedup, dysat")
    assert len(charts(rerun(app, "Redundancy"))) == 4
    assert "Every sum over neighbours in dysat depends on its weights" in words(app)


def test_what_was_not_measured_is_said_to_be_missing(recorded):
    profile = made_up_snapshot_profile(runs=[("serial", 0)], steps=1)
    assert "Overlap was not measured" in words(rerun(recorded(profile), "Redundancy"))
    profile.runs[0].snapshots = profile.runs[0].snapshots[:0]
    assert "does not list its snapshots" in words(rerun(recorded(profile), "Redundancy"))


def on_sample(name, **settings):
    profile, graph = made_up_snapshot_profile(gpu=None), as_snapshots(load_graph(name))
    for run in profile.runs:
        run.graph = GraphInfo(name, "", graph.nodes, graph.edges, 0, graph.snapshots)
        run.config = dataclasses.replace(run.config, threads=1, dim=8, **settings)
    return profile


@pytest.mark.parametrize(("sample", "settings"), [("communities", {"window": "2000"}), ("epidemic", {})])
def test_a_capture_repeats_a_snapshot_run(recorded, launched, program, sample, settings):
    program("exit 1")
    app = rerun(recorded(on_sample(sample, snapshots=3, **settings)), "Downloads")
    _, graph, *given = press_for_command(app, launched, "capture", "Downloads")
    assert graph == sample
    assert {"--model=tgcn", "--snapshots=3", *(f"--{k}={v}" for k, v in settings.items())} <= set(given)
    assert not re.search("--(batch-size|heads|stride)", " ".join(given))


def test_a_capture_finds_its_graph_among_several_graphs_and_models(program, tmp_path):
    program("exit 1")
    profile = joined(
        *(make(gpu=None) for _ in range(2) for make in (made_up_profile, made_up_snapshot_profile))
    )
    request = Request(kind="compare", title="", commands=[], graphs=[["hubs"], ["drift", "--rows=9000"]])
    entry = Entry(Profile, tmp_path, "measured", request)
    sources = [capture_arguments(entry, profile, run)[1] for run in profile.runs]
    assert sources == ["hubs"] * 8 + ["drift"] * 8


@pytest.mark.nsight
def test_a_live_capture_ends_in_a_download(recorded):
    if find_nsys() is None:
        pytest.skip("needs nsys")
    app = press_and_wait(rerun(recorded(on_sample("epidemic")), "Downloads"), "capture", "Downloads")
    assert "Finished the capture of lookahead" in words(app)
    (report,) = home("captures").iterdir()
    assert report.suffix[1:] in [button.proto.label for button in app.get("download_button")]
