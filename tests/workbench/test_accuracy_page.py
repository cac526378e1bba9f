"""The Accuracy page, on made-up evaluations."""

import dataclasses

import numpy as np
import pytest

import engine
from engine.instrument import machine
from engine.util.files import checkpoints_beside
from tests.evaluation_profiles import made_up_evaluation
from tests.support import dgnn
from tests.workbench.helpers import chart_names, charts, open_alone, press_for_command, rerun, words
from workbench.accuracy import controls, resume
from workbench.jobs.job import EXIT_CODE, PROCESS, REQUEST, Job, Request, new_id
from workbench.runs.store import delete
from workbench.store import library


@pytest.fixture(autouse=True)
def launched(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "RECORDED", tmp_path)
    monkeypatch.setattr(machine, "gpu_name", lambda: None)
    requests = []
    for module in (controls, resume):
        monkeypatch.setattr(module, "launch", lambda job_id, request: requests.append(request))
    return requests


def test_with_no_result_the_controls_make_the_command_or_name_the_field_at_fault(launched):
    app = open_alone("accuracy", model="tgn", pair_history=["False", "True"], batch_size="200, 2000")
    assert "No model has been evaluated yet" in words(app.main) and "12 runs" in words(app.sidebar)
    verb, graph, *given = press_for_command(app, launched)
    assert (verb, graph) == ("evaluate", "communities")
    assert {"--no-pair-history", "--pair-history", "--batch-size=200,2000", "--seed=0,1,2"} <= set(given)
    assert "stale (inexact)" in app.pills("strategy").options
    app.pills("model").set_value(["tgn", "tgat"])
    assert "stale (inexact)" not in rerun(app).pills("strategy").options
    app.text_input("seed").set_value("1 to 3")
    assert "“Seeds” takes whole numbers" in words(rerun(app).sidebar) and app.button("run").disabled


def test_a_result_opens_on_its_verdict_with_its_settings_but_none_of_its_paths(launched):
    profile = made_up_evaluation(name="*mine*")
    profile.runs[0].seconds = [0.012] * 3
    profile.command += " --eval-negatives=/some/file.csv --strategy=/some/file.toml --split=0.6,0.2,0.2"
    profile.save(library.profile_path("mine"))
    app = open_alone("accuracy")
    assert words(app.main).startswith("tgn (pair history) has the best test AP, 0.9100")
    assert "jodie loses to EdgeBank" in words(app.main) and r"\*mine\*" in app.main.markdown[1].value
    assert chart_names(app) == ["validation", "test"]
    text = words(app.main)
    assert text.rindex("over 3 seeds") < text.rindex("Seconds to best is") and "AP, AUC: Average" in text
    assert [cell.startswith("**") for cell in app.table[0].value["Test AP"]] == [False, True, False, False]
    command = press_for_command(app, launched)
    assert {"--model=tgn,jodie", "--pair-history", "--dim=16", "--split=0.6,0.2,0.2"} <= set(command)
    assert "/some/" not in " ".join(command)
    seeds = rerun(app, "Each seed").table[0].value
    assert len(seeds) == 9 and seeds["Seconds to best"][0] == "0.0240"
    offered = [button.proto.label for button in rerun(app, "Downloads").get("download_button")]
    assert offered == ["dgnn", "latex", "csv", "html", "svg", "pdf"]
    assert "Evaluation: 3 rows from 9 runs" in words(open_alone("runs"))


def test_a_cancelled_job_passes_its_runs_and_checkpoints_to_the_next(launched):
    job = Job(library.home("jobs") / new_id())
    old, profile = library.profile_path(job.id), made_up_evaluation()
    request = Request(kind="evaluate", title="it", commands=[["evaluate", "communities", f"--out={old}"]])
    for folder in (job.folder, checkpoints_beside(old)):
        folder.mkdir()
    for name, value in ((REQUEST, dataclasses.asdict(request)), (PROCESS, {}), (EXIT_CODE, 143)):
        job.write(name, value)
    del profile.runs[4:]
    profile.save(old)
    app = open_alone("accuracy")
    assert "4 of 9 runs" in words(app.main) and list(app.table[0].value["Seeds"]) == ["2", "1", "1", "–"]
    command = press_for_command(app, launched, "resume")
    (new,) = old.parent.glob("*.dgnn")
    assert command == ["evaluate", "communities", f"--out={new}", "--resume"]
    assert new != old and checkpoints_beside(new).is_dir()


def test_a_forecast_is_drawn_from_the_kept_model_and_the_table(launched):
    asked = {"graph": "epidemic", "model": "evolvegcn", "seed": "0", "epochs": "1", "horizon": "2"}
    command = press_for_command(open_alone("accuracy", **asked), launched)
    assert dgnn(*command).returncode == 0
    (entry,) = library.all_entries().values()
    assert "holds no model" in words(open_alone("accuracy", tab="Forecast").main)
    (job := Job(library.home("jobs") / entry.key)).folder.mkdir()
    for name, value in ((REQUEST, dataclasses.asdict(launched[0])), (PROCESS, {}), (EXIT_CODE, 0)):
        job.write(name, value)

    app = open_alone("accuracy", tab="Forecast")
    app.main.selectbox("forecast-node").select(7)
    truth, forecast = charts(rerun(app, "Forecast"))[0]["data"]
    graph, model = engine.load_graph("epidemic"), engine.load_model(next(entry.models.iterdir()))
    np.testing.assert_allclose(truth["y"], graph.signals[truth["x"], 7, 0])
    shorter = dataclasses.replace(graph, signals=graph.signals[:-1], bounds=graph.bounds[:-1])
    last = model.forecast(shorter).query("node == 7 and ahead == 1")["value"].item()
    assert (truth["x"][-1], forecast["y"][-1]) == (159, pytest.approx(last, rel=1e-4))
    delete(library.all_entries()[entry.key])
    assert list(entry.path.parent.iterdir()) == []
