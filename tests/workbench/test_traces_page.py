import gzip
import shutil

import pytest
from typer.testing import CliRunner

import engine
from engine.cli.main import build
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile
from engine.util.files import home
from tests.analysis.test_trace_predictions import STORED, run_ranks, train
from tests.mock_gpu import run_steps
from tests.profiles import HOSTILE, made_up_profile
from tests.traces import LOOP, loop_with_a_slow_loader, made_up_trace, save_mock_trace
from tests.workbench.helpers import chart_names, charts, open_alone, rerun, words
from workbench.store import explanations, library
from workbench.traces.upload import keep
from workbench.widgets.pages import PAGES


def open_traces(trace=None, **query):
    if trace:
        trace.save(home("profiles") / "mine.dgnn")
    return open_alone("traces", **query)


def tabs(app):
    return [tab.label for tab in app.tabs]


def test_with_no_trace_the_ways_to_make_one_are_explained(blank):
    app = open_traces()
    assert "no trace yet" in app.main.markdown[0].value
    assert app.code[0].value.startswith("dgnn record")
    assert all(
        way in str(app.code.values) for way in ("export_chrome_trace", "nsys profile", "engine.record(")
    )


def test_the_first_screen_has_the_verdict_the_best_advice_and_the_picture():
    save_mock_trace("mine", train, load=4000, sync=True)
    app = open_traces()
    assert words(app.main).startswith(
        "Synchronisation is the bound: the host waits for the GPU in aten::item"
    )
    assert "Next] Stop waiting for the GPU in aten::item. Predicted: 1.8" in words(app)
    assert chart_names(app) == ["path", "causes"]
    path, timeline = charts(app)
    assert [bar["meta"] for bar in path["data"][:2]] == ["data loader", "aten::mm"]
    assert timeline["layout"]["yaxis"]["ticktext"] == ["host", "GPU 0, stream 7"]
    assert {"idle, inferred", "critical path"} <= {each.get("meta") for each in timeline["data"]}
    assert "loss.detach()" in rerun(app, "Advice").code[0].value
    assert "no-sync=True" in app.get("page_link")[len(PAGES)].proto.query_string
    assert chart_names(rerun(app, "GPU time")) == ["gpus", "causes-ms"]
    assert rerun(app, "Operators").dataframe[0].value["gpu_ms"][0] == pytest.approx(2.5)


def test_the_window_moves_and_survives_a_reload_and_the_trace_is_explained_once(monkeypatch):
    save_mock_trace("mine", train, load=4000, sync=True)
    app = open_traces()
    monkeypatch.setattr(explanations, "explain_trace", None)
    for change in (
        lambda: app.slider("after-step").set_value(2),
        lambda: app.select_slider("show-ms").set_value(app.select_slider("show-ms").value / 2),
        lambda: app.multiselect("rows").set_value(app.multiselect("rows").value[:1]),
        lambda: app.toggle("every-span").set_value(True),
        lambda: app.number_input("start").set_value(1.5),
    ):
        before = charts(app)
        change()
        assert charts(rerun(app)) != before
    assert charts(open_traces(**app.query_params)) == charts(app)


def test_before_and_after_sets_the_prediction_beside_what_happened():
    save_mock_trace("fixed", train, load=4000)
    save_mock_trace("mine", train, load=4000, sync=True)
    shutil.copy(STORED / "trace.dgnn", home("profiles") / "old.dgnn")
    app = open_traces(profile="mine", tab="Before and after")
    assert not charts(app) and "Next] Stop waiting" in words(app)
    app.selectbox("after").select("fixed")
    assert "The largest change is in “data loader”" in words(rerun(app)) and "was within 1%" in words(app)
    assert "Next] Open the trace that you picked" in words(app)
    assert charts(app)[0]["layout"]["yaxis"]["ticktext"] == ["Before", "Predicted", "After"]
    assert chart_names(app)[2:] == ["change-by-cause", "change-by-operator"]
    app.selectbox("after").select("old")
    assert "cannot be compared" in rerun(app).error[0].value
    app.selectbox("after").select("none")
    assert "Next] Stop waiting" in words(rerun(app))


def test_the_recording_that_ships_shows_advice_and_what_became_of_it():
    app = open_traces()
    assert "Predicted: " in words(app) and chart_names(app) == ["path", "causes"]
    assert "The prediction, " in words(rerun(app, "Before and after"))
    for entry in library.entries(TraceProfile).values():
        assert not any(place in entry.path.read_bytes() for place in (b"/tmp/", b"/home/", b"site-packages"))


def test_a_trace_of_the_last_release_says_what_it_lacks():
    app = open_traces(engine.load_profile(STORED / "trace.dgnn"))
    for said in ("“backward” takes the most", "not the calls that launched it", "busy for 13%", "107 of 107"):
        assert said in words(app)
    assert "Advice" not in tabs(app)
    assert list(rerun(app, "Ranges").dataframe[0].value["range"][:3]) == ["backward", "forward", "step #"]
    assert len(app.dataframe[1].value) == 3
    assert rerun(app, "Kernels").dataframe[0].value["kernel"][0] == "memcpy Host-to-Device"


def test_the_page_the_command_and_the_report_count_time_outside_every_range(tmp_path):
    app, saved = open_traces(loop_with_a_slow_loader()), home("profiles") / "mine.dgnn"
    printed = CliRunner().invoke(build(), ["explain", str(saved)]).stdout
    report = engine.export(saved, tmp_path / "report.html").read_text(encoding="utf-8")
    for said in (words(app), " ".join(printed.split()), report):
        assert "outside every range" in said
    assert not {"GPU time", "Kernels", "Operators"} & set(tabs(app))
    assert rerun(app, "Ranges").dataframe[0].value["range"][0] == "(no range)"


def test_a_long_trace_says_what_is_left_out_and_names_stay_text():
    spans = [(HOSTILE, i * 1000, i * 1000 + 500, {"lane": HOSTILE}) for i in range(4500)]
    app = open_traces(made_up_trace(*spans), **{"every-span": "True"})
    assert "Drawn: 151 of 4,500 spans. 4,349 lie outside" in words(app)
    assert not any(HOSTILE in element.value for element in app.markdown)
    assert not any(
        "<img" in chart.proto.spec or "\\u003cimg" in chart.proto.spec for chart in app.get("plotly_chart")
    )
    app.number_input("start").set_value(0.0)
    app.select_slider("window").set_value(4.4995)
    assert "The window is cut to 4.00 ms" in words(rerun(app))


def test_an_upload_is_kept_only_if_it_is_a_trace(tmp_path):
    made_up_profile().save(tmp_path / "runs.dgnn")
    made_up_trace(("a", 0, 1)).save(tmp_path / "trace.dgnn")
    trace = (tmp_path / "trace.dgnn").read_bytes()
    refused = {
        "is not a trace of": b"a,b",
        "is a comparison": (tmp_path / "runs.dgnn").read_bytes(),
        "is not a readable": trace[:-9],
    }
    for cause, data in refused.items():
        with pytest.raises(InputError, match=f"^../mine {cause}"):
            keep([("../mine", data)])
    key = keep([("../mine", trace)])
    assert [path.stem for path in home("profiles").iterdir()] == [key]


def test_several_files_are_the_ranks_of_one_trace(tmp_path):
    run_ranks(tmp_path, [2000, 9000])
    first, second = ((f"r{rank}.json", (tmp_path / f"rank{rank}.json").read_bytes()) for rank in (0, 1))
    with pytest.raises(InputError, match=r"^r0\.json and copy\.json are both of rank 0"):
        keep([first, ("copy.json", first[1])])
    with pytest.raises(InputError, match=r"^loop\.sqlite is not torch\.profiler's JSON"):
        keep([first, ("loop.sqlite", LOOP.read_bytes())])
    keep([(second[0], gzip.compress(second[1])), first])
    app = open_traces()
    assert "“prepare b”" in app.main.markdown[0].value
    assert charts(app)[1]["layout"]["yaxis"]["ticktext"][::2] == ["rank 0: host", "rank 1: host"]


@pytest.mark.parametrize(
    ("name", "header"),
    [("node17_4242.1767000000000.pt.trace.json", {}), ("node17.json", {"host_name": "node17"})],
)
def test_an_upload_keeps_no_host_name(tmp_path, name, header):
    key = keep([(name, run_steps(train).save(tmp_path / "t.json", **header).read_bytes())])
    assert "node17" not in library.all_entries()[key].name
    assert not any(b"node17" in file.read_bytes() for file in home("").rglob("*") if file.is_file())


def test_runs_gives_each_traces_verdict_and_sets_two_side_by_side(monkeypatch):
    save_mock_trace("fixed", train, load=4000)
    save_mock_trace("mine", train, load=4000, sync=True)
    with monkeypatch.context() as patch:
        patch.setattr(explanations, "_QUICK_BYTES", 0)
        open_alone("traces", profile="fixed")
        said = words(open_alone("runs"))
        assert "computing is the bound" in said and "Synchronisation is" not in said
    app = open_alone("runs")
    assert "Synchronisation is the bound" in words(app)
    for key in ("mine", "fixed"):
        rerun(app.checkbox(f"choose-{key}").check().root)
    app = open_alone("runs", **app.query_params, view="Side by side")
    assert "× as fast. The largest change" in words(app) and "was within 1%" in words(app)
    mixed = open_alone("runs", view="Side by side", run=["mine:0", "recorded/tgn:0"])
    assert "only stand beside another trace" in mixed.error[0].value
