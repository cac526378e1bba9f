"""The ways in for a graph, which the Graphs, Compare and Kernels pages share."""

import dataclasses
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from streamlit.testing.v1 import AppTest

from engine.cli.main import build
from engine.errors import InputError, SetupError
from engine.graphs import cache
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.load import load_graph
from engine.graphs.options import ReadOptions
from engine.profile.profile import Profile
from engine.profile.run import GraphInfo
from engine.util.files import home
from tests.graphs.saving import put
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile
from tests.publisher import answer, made_up_file, publishing
from tests.workbench.helpers import press_and_wait, press_for_command, rerun, wait_for_jobs, words
from workbench.graph_picker import GENERATED, preview
from workbench.graph_picker.wording import LABELS, with_fields
from workbench.graphs import page
from workbench.jobs.job import Request, active_jobs, new_id, start_job
from workbench.store import library
from workbench.store.graph_at_hand import graph_arguments
from workbench.store.library import Entry
from workbench.store.own_graphs import add_path, add_uploads, delete_graph, own_graphs
from workbench.store.readings import change_reading, load_reading
from workbench.store.uploads import Upload, keep_uploads

PAGES = """
import streamlit as st
from workbench.compare.controls import controls as compare
from workbench.graphs.page import graphs_page as graphs
from workbench.kernels.controls import controls as kernels
globals()[st.session_state.get("open-page", "graphs")]()
"""
EVENTS = pd.DataFrame(
    {"src": np.arange(60) % 7, "dst": np.arange(60) % 5, "time": 1_700_000_000 + np.arange(60)}
)


@pytest.fixture(autouse=True)
def publisher():
    with publishing() as server:
        yield server


@pytest.fixture(autouse=True)
def nothing_recorded(blank):
    """So that no sidebar starts from a shipped result."""


@pytest.fixture(autouse=True)
def shown(monkeypatch):
    """The graphs that the Graphs page would draw. Its own tests draw them."""
    graphs = []
    monkeypatch.setattr(page, "show_events", graphs.append)
    return graphs


@pytest.fixture
def command(launched):
    """Go to a page and press Run: what follows the command's name."""
    cli = typer.main.get_command(build())

    def run(app, name):
        assert not go(app, name).button("run").disabled, words(app)
        launched.clear()
        dgnn_command, *arguments = press_for_command(app, launched)
        cli.commands[dgnn_command].make_context(dgnn_command, list(arguments))  # refuses an unknown flag
        return arguments

    return run


def opened(name="graphs", path=None, **query):
    """With a `path`, on that file and with the dialog open that says how it is read."""
    app = AppTest.from_string(PAGES, default_timeout=120)
    app.query_params.update(query | ({"graph": (graph := add_path(str(path)))} if path else {}))
    go(app, name)
    return press(app, f"reading-{graph}") if path else app


def press(app, key):
    app.button(key).click()
    return rerun(app)


def go(app, name):
    app.session_state["open-page"] = name
    return rerun(app)


def upload(app, files):
    app.file_uploader[0].set_value([(name, data, "application/octet-stream") for name, data in files.items()])
    return rerun(app)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_a_label_is_chosen_for_event_models_and_never_dropped_for_others(tmp_path, command):
    EVENTS.assign(kind=["a", "*b*", "c"] * 20).to_csv(file := tmp_path / "kinds.csv", index=False)
    app = opened("compare", path=file)
    app.selectbox("label-column").select("kind")
    rerun(app).button_group("asked-positive").set_value("*b*")
    assert {"--label=kind", "--positive=*b*"} <= set(command(rerun(app), "compare"))
    app.pills("model").set_value(["tgcn"])
    assert rerun(app).button("run").disabled and "is for event models" in words(app)
    assert not any("label" in word for word in command(app, "kernels")[1:-2])


def test_uploaded_signals_make_a_matrix_a_sequence_and_go_with_it(command):
    rows = np.random.default_rng(0).random((45, 5)).round(2)
    matrix, speeds = (
        pd.DataFrame(part).to_csv(index=False, header=False).encode() for part in (rows[:5], rows[5:])
    )
    app = upload(opened("compare"), {"roads.csv": matrix})
    assert app.button("run").disabled and "adjacency matrix, which needs signals" in words(app)
    app.file_uploader("uploader-signals-0").set_value(("speeds.csv", speeds, "text/csv"))
    press(rerun(app), "done").number_input("horizon").set_value(3)
    (graph,) = own_graphs().values()
    signals = Path(load_reading(graph.id)["signals"])
    assert {f"--signals={signals}", "--model=tgcn", "--horizon=3"} <= set(command(rerun(app), "compare"))
    assert signals.read_bytes() == speeds
    delete_graph(graph)
    assert list(home("uploads").iterdir()) == []


def test_answers_given_once_reach_the_jobs_of_every_page(tmp_path, shown, command):
    rows = (f"p{i % 7};p{i % 5};0{1 + i % 9}/02/2024;0{1 + i % 9}/03/2024;{i},5" for i in range(60))
    file = tmp_path / "payments.csv"
    file.write_text("\n".join(["from;to;created_at;settled_at;amount", *rows]))
    app = opened("compare", path=file)
    assert app.button("run").disabled and "The time could be any of" in words(app)

    assert "Choose below" in words(go(app, "graphs")) and "--" not in words(app)
    assert list(app.dataframe[0].value.iloc[0]) == ["p0", "p0", "01/02/2024", "01/03/2024", "0,5"]
    assert app.selectbox("role-time").proto.HasField("default")  # or else Escape would empty it
    app.selectbox("role-time").select("settled_at")
    empty = app.text_input("columns").id
    assert "could have the day or the month first" in words(rerun(app))
    # It is a new field, so a quick click that brings back the empty one cannot undo the choice.
    assert [field.id != empty for field in app.text_input if "time=settled_at" in field.value] == [True]
    app.button_group("asked-date_order").set_value("day-first")
    rerun(app).multiselect("feature-columns").select("amount")
    rerun(app).selectbox("role-src").select("to")
    assert "sorted by time" in words(rerun(app)) and "Ignored: column 'created_at'" in words(app)
    press(app, "done")
    columns = "src=to,dst=from,time=settled_at"
    expected = load_graph(file, columns=columns, date_order="day-first")
    assert (shown[-1].fingerprint, shown[-1].edge_features.shape) == (expected.fingerprint, (60, 1))

    answers = {str(file), f"--columns={columns}", "--date-order=day-first"}
    assert {*answers, "--features=amount"} <= set(command(app, "compare"))
    assert "to → from · Time: settled_at" in words(app) and "Reading made 1 change" in words(app)
    given = command(app, "kernels")
    assert answers <= set(given) and "--features=amount" not in given

    go(app, "compare").multiselect("graph").select("hubs")
    assert rerun(app).button("run").disabled and "differ in “Columns”" in words(app)
    EVENTS.to_csv(tmp_path / "other.csv", index=False)
    go(app, "graphs").text_input("path").set_value(str(tmp_path / "other.csv"))
    assert not rerun(app).warning and shown[-1].name == "other"


def test_a_zip_asks_for_its_file_and_a_gap_for_what_to_do(shown, command):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("all.csv", EVENTS.to_csv(index=False) + "1,2,\n")
        archive.writestr("some.csv", EVENTS[:20].to_csv(index=False))
    app = upload(opened(), {"both.zip": packed.getvalue()})
    assert app.selectbox("asked-member").options == ["Choose a file", "all.csv", "some.csv"]
    app.selectbox("asked-member").select("all.csv")
    rerun(app).button_group("asked-missing").set_value("drop")
    assert {"--member=all.csv", "--missing=drop"} <= set(command(rerun(app), "compare"))
    go(app, "graphs").selectbox("asked-member").select("some.csv")
    assert shown[-1].events == 60
    press(rerun(app), "done")
    assert shown[-1].events == 20


def test_the_header_the_kinds_of_node_and_a_time_in_parts_are_chosen(tmp_path, shown, command):
    rows = "".join(f"{i % 7},{i % 5},{i // 20},{i % 20}\n" for i in range(60))
    file = put(tmp_path, {"visits.csv": "doctor_id,drug_id,day,time\n" + rows})
    app = opened(path=file)
    app.selectbox("role-time").select("day+time")
    assert "could be one node or two" in words(rerun(app)) and "--" not in words(app)
    app.button_group("asked-bipartite").set_value(False)
    assert {"--no-bipartite", "--columns=time=day+time"} <= set(command(press(rerun(app), "done"), "compare"))
    assert (shown[-1].nodes, shown[-1].times.tolist()) == (7, list(range(60)))

    app = opened(path=put(tmp_path, {"pairs.csv": "person,friend\nann,bob\n"}))
    app.button_group("asked-header").set_value(True)
    assert "--header" in command(rerun(app), "kernels")


def test_a_table_without_a_plain_time_becomes_static_or_snapshots(tmp_path, command):
    rows = "".join(f"{i % 7},{i % 5},{i * 7 % 11}.5,{('wet', 'dry')[i % 2]}\n" for i in range(60))
    app = opened(path=put(tmp_path, {"roads.csv": "src,dst,km,season\n" + rows}))
    app.selectbox("role-time").select("none")
    rerun(app).selectbox("role-weight").select("km")
    assert "is static, with" in words(rerun(rerun(app)))
    app.selectbox("role-snapshot").select("season")
    rerun(app).multiselect("asked-order").select("dry")
    assert "leaves out 'wet'" in words(rerun(app))
    app.multiselect("asked-order").select("wet")
    assert "in the order 'dry', 'wet'" in words(rerun(app))
    given = {"--columns=src=src,dst=dst,snapshot=season,weight=km", "--snapshot-order=dry,wet"}
    assert given <= set(command(app, "kernels"))


def test_parquet_parts_and_their_features_are_uploaded_together(shown, command):
    features = np.arange(120.0).reshape(60, 2)
    parts = {f"day-{i}.parquet": EVENTS[30 * i : 30 * i + 30].to_parquet(index=False) for i in range(2)}
    app = upload(opened(), {**parts, "e.npy": npy(features)})
    upload(app, {"Nodes.npy": npy(np.ones((7, 3)))})
    assert "Edge features: e.npy · Node features: Nodes.npy" in words(app)
    source, *given = command(app, "compare")
    files = dict(flag[2:].replace("-", "_", 1).split("=", 1) for flag in given if "-features=" in flag)
    for graph in (shown[-1], load_graph(source, **files)):
        assert graph.fingerprint == load_graph(EVENTS).fingerprint
        assert np.array_equal(graph.edge_features, features) and graph.node_features.shape == (7, 3)
    assert "would both be the edge features" in words(upload(app, {"a.npy": b"", "b.npy": b""}))


def test_uploaded_dyglib_features_follow_their_row_numbers():
    table = ",u,i,ts,label,idx\n0,1,2,10.0,0,3\n1,2,3,20.0,0,1\n2,3,1,30.0,0,2\n"
    kept = keep_uploads([Upload("ml_a.csv", table.encode()), Upload("ml_a.npy", npy(np.arange(4.0)))])
    assert load_graph(kept.pop("graph"), **kept).edge_features[:, 0].tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("name", "kept_as"),
    [
        ("../../up.csv", "up.csv"),
        ("C:\\data\\Größe 1.csv.gz", "Größe_1.csv.gz"),
        ("..", "graph"),
        ("--out=$(x)\0\n.csv", "out_x_.csv"),
        ("長" * 300 + ".json", "長" * 55 + ".json"),
    ],
)
def test_an_uploads_name_cannot_lead_out_of_its_folder_or_replace_another(name, kept_as):
    first, again, other = (keep_uploads([Upload(name, data)])["graph"] for data in (b"1", b"1", b"2"))
    assert (first.parent.parent, first.name) == (home("uploads"), kept_as)
    assert first == again and (first.read_bytes(), other.read_bytes()) == (b"1", b"2")
    with pytest.raises(InputError, match="same name"):
        keep_uploads([Upload(name, b"1"), Upload(name, b"2")])


def test_of_a_long_file_only_the_start_is_read_and_a_doubt_there_does_not_stop_run(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "WHOLE_BYTES", 100)
    monkeypatch.setattr(preview, "FIRST_ROWS", 10)
    file = tmp_path / "long.csv"
    file.write_text("src,dst,date\n" + "".join(f"{i % 3},{i % 4},{i:02}/01/2024\n" for i in range(1, 29)))
    app = opened("compare", path=file)
    assert "Going by its first rows. In line" in words(app) and not app.button("run").disabled
    app.selectbox("date_order").set_value("day-first")
    assert "with the day first" in words(rerun(app)) and "Only the first" not in words(app)


def test_remarks_name_fields_and_leave_the_files_own_words():
    assert set(LABELS) == set(ReadOptions.names())
    assert (
        with_fields("TGL's column 'a --rows b' is odd. Pass --missing drop, or --columns time=…. See --help.")
        == "TGL's column 'a --rows b' is odd. Use “Missing values: drop”, or “Columns: time=…”. See --help."
    )


def test_a_public_graph_is_downloaded_by_its_button_alone(publisher, shown, command):
    graph = public_graph("Bitcoin-OTC")
    publisher.answers[graph.file_name] = answer(made_up_file(graph))
    profile = made_up_profile()
    profile.runs[0].graph = GraphInfo(graph.name, "", graph.nodes, graph.events, 0)
    at_hand = (Entry(Profile, Path(), "copied"), profile, profile.runs[0])
    with pytest.raises(SetupError, match="Download it"):
        graph_arguments(*at_hand)

    app = opened(graph="bitcoin-otc")
    for name in ("compare", "kernels", "graphs"):
        assert graph.credit in words(go(app, name))
        assert graph.size in app.button("fetch-Bitcoin-OTC").label.replace("\\", "")
        assert name == "graphs" or app.button("run").disabled
    assert (publisher.asked, active_jobs(), shown) == ([], [], [])

    press_and_wait(app, "fetch-Bitcoin-OTC")
    assert (len(publisher.asked), shown[-1].name, shown[-1].events) == (1, graph.name, graph.events)
    press(app, "reading-bitcoin-otc").number_input("rows").set_value(5000)
    assert command(rerun(app), "compare")[:2] == command(app, "kernels")[:2] == [graph.name, "--rows=5000"]
    assert graph_arguments(*at_hand) == [graph.name]

    graph.path().write_bytes(made_up_file(dataclasses.replace(graph, events=100)))
    assert "100 events, not 35,592" in go(app, "graphs").error[0].value.replace("\\", "")


TWO_TIMES = EVENTS.rename(columns={"time": "created_at"}).assign(settled_at=EVENTS["time"] + 9)


def csv(table=EVENTS):
    return table.to_csv(index=False).encode()


def add(name, table=EVENTS, **features):
    files = [Upload(name, csv(table)), *(Upload(f"{stem}.npy", npy(rows)) for stem, rows in features.items())]
    return add_uploads(files, None)


def files_under(folder):
    return sorted(path.name for path in home(folder).rglob("*") if path.is_file())


def measured(kind, *graphs):
    """The key of a result that a job made of these graphs, each given with its reading options."""
    job = start_job(new_id(), Request(kind=kind, title="a job", commands=[]))
    wait_for_jobs()
    given = {"graphs": graphs} if kind == "compare" else {"commands": [[kind, *graphs[0], "--heads=2"]]}
    job.write("request.json", {"kind": kind, "title": "a job", "commands": [], **given})
    (made_up_profile if kind == "compare" else made_up_kernel_profile)().save(library.profile_path(job.id))
    return job.id


def test_corrections_outlast_the_session_and_another_upload_of_the_file(command):
    app = upload(opened("compare"), {"pay.csv": csv(TWO_TIMES)})
    app.selectbox("role-time").select("settled_at")  # the question has opened its dialog
    (graph,) = rerun(app).multiselect("graph").value
    assert "pay" not in graph and list(own_graphs()) == [graph]

    corrected = "--columns=src=src,dst=dst,time=settled_at"
    assert corrected in command(opened("compare", **app.query_params), "compare")
    for name in ("pay.csv", "pay (1).csv"):
        assert corrected in command(upload(opened("kernels"), {name: csv(TWO_TIMES)}), "kernels")
    assert len(own_graphs()) == 2


def test_graphs_of_one_name_are_told_apart_and_compared_where_they_are_read_alike(command):
    first, second = add("pay.csv"), add("pay.csv", EVENTS[:40])
    app = opened("compare", graph=[first, second])
    assert app.multiselect("graph").options[:2] == ["pay.csv (2)", "pay.csv"]
    change_reading(first, {"missing": "drop"})
    paths = [str(own_graphs()[graph].path) for graph in (first, second)]
    assert command(app, "compare")[:3] == [*paths, "--missing=drop"]
    assert "For every graph: Missing values" in words(app)
    change_reading(second, {"bipartite": True})
    assert rerun(app).button("run").disabled and "differ in “Kinds of node”" in words(app)
    press(press(app, "your-graphs"), f"delete-{first}")
    assert rerun(press(app, "confirm-delete")).multiselect("graph").value == [second]


def test_uploads_that_have_no_record_are_listed_with_their_features():
    layout = {
        "0123456789abcdef/old.csv": csv(),
        "0123456789abcdef/e.npy": npy(np.ones((60, 2))),
        "1123456789abcdef/day/day-1.parquet": EVENTS[:30].to_parquet(),
        "1123456789abcdef/day/day-2.parquet": EVENTS[30:].to_parquet(),
        "2123456789abcdef/node.npy": npy(np.ones((7, 2))),
    }
    for name, data in layout.items():
        (home(f"uploads/{Path(name).parent}") / Path(name).name).write_bytes(data)
    app = opened()
    assert set(app.selectbox("graph").options[:2]) == {"old.csv", "day"}
    assert "Edge features: e.npy" in words(
        app
    ) and "1 file of features or signals that no graph uses" in words(app)
    for name in ("spare", *own_graphs()):
        press(press(app, f"delete-{name}"), "confirm-delete")
    assert not list(home("uploads").iterdir())


def test_deleting_asks_first_and_removes_only_what_is_ours_and_unshared(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_BYTES", 0)
    monkeypatch.setattr(page, "show_events", id)  # `shown` would keep the parsed graph mapped
    uploaded, by_path = add("up.csv", e=np.ones((60, 2))), add_path(str(put(tmp_path, {"my.csv": csv()})))
    change_reading(by_path, load_reading(uploaded))
    for graph in own_graphs().values():
        load_graph(graph.path, **load_reading(graph.id))
    app = press(opened(graph=uploaded), f"delete-{uploaded}")
    assert files_under("uploads") == ["e.npy", "up.csv"] and len(list(home("parsed").iterdir())) == 2
    assert uploaded in own_graphs() and press(app, "keep-graph").button(f"delete-{uploaded}")

    (link := tmp_path / "link.csv").symlink_to(own_graphs()[uploaded].path)
    linked = add_path(str(link))
    assert "reads the same file" in words(press(press(app, f"delete-{uploaded}"), "confirm-delete"))
    for graph in (linked, uploaded):
        press(press(app, f"delete-{graph}"), "confirm-delete")
    assert files_under("uploads") == ["e.npy"] and len(list(home("parsed").iterdir())) == 1
    assert app.selectbox("graph").value == "communities"
    press(press(app, f"delete-{by_path}"), "confirm-delete")
    assert (tmp_path / "my.csv").exists() and link.is_symlink()
    assert not any(map(files_under, ("uploads", "parsed", "paths", "readings")))


def test_an_upload_that_a_job_uses_is_not_deleted(shell_jobs):
    graph = add("busy.csv")
    command = ["exec sleep 60", str(own_graphs()[graph].path)]
    start_job(new_id(), Request(kind="compare", title="a long job", commands=[command]))
    app = press(press(opened(), f"delete-{graph}"), "confirm-delete")
    assert "A job is using it: a long job" in words(app) and files_under("uploads") == ["busy.csv"]


def test_what_is_no_graph_is_refused_and_not_listed():
    app = upload(opened(), {"e.npy": npy(np.ones(3))})
    assert "holds features, not a graph" in words(app)
    for path in ("/no/*such*.csv", "~nobody-at-all/" + "x" * 300):
        app.text_input("path").set_value(path)
        assert "There is no file at" in words(rerun(app)) and app.text_input("path").value == path
    assert not own_graphs() and not files_under("uploads")


@pytest.mark.parametrize("kind", ["compare", "kernels"])
def test_a_result_opens_with_its_graph_read_as_it_was_then(kind, command, shown):
    graph = add("pay.csv", TWO_TIMES)
    given = [str(own_graphs()[graph].path), "--columns=time=created_at", "--no-bipartite", "--rows=50"]
    key = measured(kind, given)
    change_reading(graph, {"columns": "time=settled_at"})
    app = opened(kind, profile=key)
    assert command(app, kind)[:4] == given
    go(app, "graphs")
    assert (shown[-1].name, shown[-1].events) == ("pay", 50)
    press(app, f"saved-{app.selectbox('graph').value}")
    assert command(app, kind)[1] == "--columns=time=settled_at"

    own_graphs()[graph].path.unlink()
    assert "Not on this machine" in words(opened(kind, profile=key))


def test_a_result_opens_with_its_samples_and_its_generated_graph(command):
    generated = str(home("graphs") / "drift-3000.csv")
    app = opened("compare", profile=measured("compare", ["hubs"], [generated]))
    assert app.multiselect("graph").value == ["hubs", GENERATED]
    assert command(app, "compare")[:2] == ["hubs", generated]
    assert opened("kernels", profile=measured("kernels", ["hubs"])).selectbox("graph").value == "hubs"
