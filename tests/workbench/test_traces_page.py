import pytest
from typer.testing import CliRunner

import engine
from engine.cli.main import build
from engine.errors import InputError
from engine.util.files import home
from tests.profiles import HOSTILE, made_up_profile
from tests.traces import LOOP, loop_with_a_slow_loader, made_up_trace
from tests.workbench.helpers import charts, open_alone, rerun, words
from workbench.traces.upload import keep


def open_traces(profile=None):
    if profile:
        profile.save(home("profiles") / "mine.dgnn")
    return open_alone("traces")


def test_with_no_trace_both_routes_are_explained():
    app = open_traces()
    assert "no trace yet" in app.main.markdown[0].value
    assert "engine.record(" in app.code[0].value and "nsys profile" in app.code[1].value


def test_an_import_is_summed_up_with_what_cannot_be_known():
    app = open_traces(engine.import_trace(LOOP))
    for said in ("“backward” takes the most", "busy for 13%", "48 of 86", "107 of 107"):
        assert said in words(app)
    assert list(rerun(app, "Ranges").dataframe[0].value["range"][:3]) == [
        "backward",
        "forward",
        "step #",
    ]
    assert len(rerun(app, "Lanes").dataframe[0].value) == 3
    assert rerun(app, "Kernels").dataframe[0].value["kernel"][0] == "memcpy Host-to-Device"


def test_the_page_the_command_and_the_report_count_time_outside_every_range(tmp_path):
    app, saved = open_traces(loop_with_a_slow_loader()), home("profiles") / "mine.dgnn"
    printed = CliRunner().invoke(build(), ["explain", str(saved)]).stdout
    report = engine.export(saved, tmp_path / "report.html").read_text(encoding="utf-8")
    for said in (words(app), " ".join(printed.split()), report):
        assert "outside every range" in said
    assert rerun(app, "Ranges").dataframe[0].value["range"][0] == "(no range)"


def test_a_long_trace_says_what_is_left_out_and_names_stay_text():
    app = open_traces(
        made_up_trace(*[(HOSTILE, i * 1000, i * 1000 + 500, {"lane": HOSTILE}) for i in range(4500)])
    )
    assert "Drawn: 151 of 4,500 spans. 4,349 lie outside" in words(app)
    assert not any(HOSTILE in element.value for element in app.markdown)
    assert not any(
        "<img" in chart.proto.spec or "\\u003cimg" in chart.proto.spec for chart in app.get("plotly_chart")
    )
    app.number_input[0].set_value(0.0)
    app.select_slider[0].set_value(4.4995)
    assert "The window is cut to 4.00 ms" in words(rerun(app))
    assert "no kernels" in words(rerun(app, "Kernels"))


def test_the_verdict_comes_first_and_the_window_survives_a_reload():
    app = open_traces(engine.import_trace(LOOP))
    assert "“backward” takes the most" in app.main.markdown[0].value
    app.number_input("start").set_value(1.5)
    app.multiselect("lanes").set_value(lanes := app.multiselect("lanes").value[:1])
    again = open_alone("traces", **rerun(app).query_params)
    assert charts(again)[0]["layout"]["xaxis"]["range"][0] == 1.5
    assert again.multiselect("lanes").value == lanes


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
            keep("../mine", data)
    key = keep("../mine", trace)
    assert [path.stem for path in home("profiles").iterdir()] == [key]
