import subprocess
import sys

import pytest

from engine.analysis.graph import estimate
from engine.graphs.load import load_graph
from tests.support import ROOT
from tests.workbench.helpers import chart_names, figures, open_alone, rerun, words, write_events
from workbench.graph_picker import preview
from workbench.store.own_graphs import add_path


@pytest.mark.parametrize(
    ("sample", "expected", "nodes", "meaning"),
    [
        (
            "hubs",
            ["requests", "events-over-time", "forwarding", "degrees"],
            "1,000",
            "of the reads of node memory",
        ),
        ("epidemic", ["overlap", "snapshot-sizes", "degrees"], "300", "sending only what changed"),
        ("small-graphs", ["degrees"], "5,664", "spread fairly evenly"),
    ],
)
def test_the_url_names_a_sample_and_each_kind_gets_its_own_charts(sample, expected, nodes, meaning):
    app = open_alone("graphs", graph=sample)
    assert chart_names(app) == expected
    assert figures(app)["Nodes"] == nodes
    verdict = next(
        text.value
        for text in app.main.markdown
        if text.value.replace("\\", "").startswith(f"The graph “{sample}”")
    )
    assert f"{nodes} nodes; " in verdict and meaning in verdict


def test_a_url_cannot_have_a_file_read(tmp_path, monkeypatch, blank):
    file = str(write_events(tmp_path / "events.csv", 50))
    read = []
    monkeypatch.setattr(preview, "load_graph", lambda source: read.append(source) or load_graph(source))
    app = open_alone("graphs", graph=file)
    assert app.selectbox("graph").value == "communities"
    assert "not on offer" in app.toast[0].value
    assert "None yet" in words(open_alone("graphs", path=file))
    for wanted, chosen in ((file, "communities"), ("hubs", "hubs")):
        assert blank(graph=wanted).multiselect("graph").value == [chosen]
    assert file not in read


def test_a_file_is_counted_once_until_it_changes_and_a_bad_one_is_refused(tmp_path, monkeypatch):
    counted, count = [], estimate.batch_redundancies
    monkeypatch.setattr(estimate, "batch_redundancies", lambda graph: counted.append(graph) or count(graph))
    file = write_events(tmp_path / "![a](b).csv", 50)
    app = open_alone("graphs", graph="small-graphs")
    app.text_input("path").set_value(str(file))
    rerun(rerun(app))
    assert (figures(app)["Events"], figures(app)["Nodes, of two kinds"], len(counted)) == ("50", "12", 1)
    assert "timestamp 2024-01-01, and the last 2024-01-03" in words(app)
    assert "sorted" in app.warning[0].value
    assert not any("![a](b)" in text.value for text in app.markdown)

    write_events(file, 60)
    assert figures(rerun(app))["Events"] == "60"
    app.button(f"reading-{add_path(str(file))}").click().run()
    app.number_input("rows").set_value(20)
    assert figures(rerun(rerun(app)))["Events"] == "20"  # a change in the dialog redraws only that

    app.text_input("columns").set_value("src=nobody")
    assert "nobody" in rerun(rerun(app)).error[0].value
    assert app.button("settle") and not app.metric


def test_the_first_charts_need_neither_numba_nor_torch():
    check = (
        "import sys, workbench.graphs.page; early = 'numba' in sys.modules;"
        "import engine.analysis.graph.estimate; print(early, 'torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", check], cwd=ROOT, text=True).split() == ["False"] * 2
    )
