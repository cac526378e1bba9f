import json
import shlex
import shutil
from urllib.parse import parse_qs

from typer.testing import CliRunner

from engine.cli.main import build
from engine.util.files import home
from engine.util.words import milliseconds
from tests.analysis.test_trace_predictions import STORED, train
from tests.traces import loop_with_a_slow_loader, save_mock_trace
from tests.workbench.helpers import charts, open_alone, rerun, words
from tests.workbench.test_place import current, links


def verdict(app):
    return words(app.main).splitlines()[0]


def test_it_lists_both_kinds_and_opens_on_the_one_last_looked_at():
    save_mock_trace("mine", train)
    assert current(open_alone("what_if")) == "recorded/tgn"
    assert current(open_alone("what_if", **links(open_alone("traces"))["What if"])) == "mine"
    both = {"profile": ["recorded/tgn", "mine"]}
    assert current(open_alone("what_if", **links(open_alone("compare", **both))["What if"])) == "recorded/tgn"
    app = open_alone("what_if", **both)
    assert current(app) == "mine"
    app.selectbox("profile").select("recorded/tgn")
    assert current(rerun(app)) == "recorded/tgn" and app.selectbox("from")


def test_it_opens_on_the_best_advice_and_gives_the_error_once_the_change_is_traced():
    save_mock_trace("fixed", train, load=4000)
    save_mock_trace("mine", train, load=4000, sync=True)
    app = open_alone("what_if", profile="mine")
    assert verdict(app).startswith("With no sync, the program is predicted to be 1.8")
    assert app.checkbox("overlap-copies-disabled").disabled and "no step copies" in words(app.sidebar)
    for chart in charts(app):
        assert [shape["line"].get("dash") for shape in chart["layout"]["shapes"]].count("dash") == 1

    app.selectbox("after").select("fixed")
    assert verdict(rerun(app)).endswith("so the predicted time was within 1%.")
    command = shlex.split(app.expander[0].markdown[-1].value.strip("` "))
    printed = json.loads(CliRunner().invoke(build(), [*command[1:], "--json"]).stdout)
    assert all(milliseconds(printed[key]) in verdict(app) for key in ("ms", "real_ms"))


def test_a_graph_becomes_possible_once_the_sync_is_gone():
    save_mock_trace("mine", train, kernels=100, us=3, mid_sync="aten::item")
    app = open_alone("what_if", profile="mine", **{"no-sync": "False"})
    assert app.checkbox("cuda-graph-disabled").disabled and "cannot hold a sync" in words(app.sidebar)
    assert verdict(app).startswith("Nothing is changed")
    app.checkbox("no-sync").check()
    assert verdict(rerun(app)).startswith("With no sync and a CUDA graph, the program is predicted to be")


def test_a_link_from_any_advice_predicts_that_advice():
    save_mock_trace("mine", train, load=20_000, sync=True)
    advice = open_alone("traces", tab="Advice")
    gains = [line.split()[1] for line in words(advice).splitlines() if line.startswith("Predicted: ")]
    queries = [link.proto.query_string for link in advice.get("page_link") if "timeline" in link.proto.label]
    assert len(set(gains)) == 2
    for gain, query in zip(gains, queries, strict=True):
        assert gain in verdict(open_alone("what_if", **parse_qs(query, keep_blank_values=True)))


def test_any_part_can_be_scaled_and_a_factor_out_of_range_is_named():
    loop_with_a_slow_loader().save(home("profiles") / "mine.dgnn")
    app = open_alone("what_if", profile="mine")
    assert all(box.disabled for box in app.checkbox) and "need a GPU" in words(app.sidebar)
    app.multiselect("scaled").set_value(["forward"])
    rerun(app).number_input("scale:forward").set_value(21.0)
    assert "take 2.00× as long: 200 ms a step" in verdict(rerun(app))
    app.number_input("scale:forward").set_value(-1.0)
    assert "“forward: times as long” must be from 0 to 1,000, not -1" in words(rerun(app))


def test_a_trace_with_no_waits_says_what_it_lacks():
    shutil.copy(STORED / "trace.dgnn", home("profiles") / "old.dgnn")
    assert "not the calls that launched it" in words(open_alone("what_if", profile="old"))
