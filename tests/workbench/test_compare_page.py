import dataclasses

import pytest
from typer.testing import CliRunner

from engine.cli.main import build
from engine.config import RunConfig
from engine.errors import SetupError
from engine.instrument import machine
from engine.interop.nsight import IMPORT_NVTXT_SETTING, NSYS_SETTING, find_import_nvtxt
from engine.profile.profile import load_profile
from engine.strategies.grid import expand_runs
from engine.util.files import home
from tests.profiles import made_up_profile
from tests.support import DEVICES
from tests.workbench.helpers import (
    charts,
    on_a_sample,
    open_page,
    press_and_wait,
    press_for_command,
    rerun,
    wait_for_jobs,
    words,
)
from workbench.graph_picker import GENERATED, preview
from workbench.jobs.job import new_id, start_job
from workbench.store import library
from workbench.store.own_graphs import add_path


def pretend_gpu(monkeypatch, name):
    monkeypatch.setattr(machine, "gpu_name", lambda: name)


def choose_small(app):
    app.button_group("strategy").set_value(["serial", "dedup", "lookahead"])
    app.button_group("depth").set_value([1])
    app.number_input("batch_size").set_value(50)
    app.number_input("steps").set_value(6)
    app.number_input("repeats").set_value(2)


def test_it_opens_on_the_shipped_profile_labelled_as_recorded():
    profile = load_profile(library.RECORDED / "tgn.dgnn")
    app = open_page()
    assert all(
        fact in words(app) for fact in ("Recorded elsewhere", profile.machine.gpu, "--batch-size=2000")
    )
    assert f"trains {max(run.speedup for run in profile.runs):.2f}× as fast" in words(app)
    assert app.get("plotly_chart")
    assert not app.error


def test_the_default_choice_is_the_command_lines(blank, launched, monkeypatch):
    pretend_gpu(monkeypatch, None)
    app = blank()
    assert f"{len(expand_runs({}))} runs to measure" in words(app.sidebar)
    app.button("run").click().run()
    ((name, graph, *given),) = launched[0].commands
    assert (name, graph) == ("compare", "communities")
    assert [flag for flag in given if not flag.startswith("--out=")] == [
        f"--model={RunConfig().model}",
        "--strategy=serial,dedup,prefetch,lookahead",
        "--depth=1,2,4",
        f"--batch-size={RunConfig().batch_size}",
        "--device=cpu",
        "--placement=auto",
        f"--kernels={RunConfig().kernels}",
        "--json",
    ]


def test_a_control_that_does_not_apply_is_disabled_with_the_reason(blank, monkeypatch):
    pretend_gpu(monkeypatch, None)
    app = blank()
    app.button_group("strategy").set_value(["serial", "dedup"])
    sidebar = rerun(app).sidebar
    enabled = [group.label for group in sidebar.button_group if not group.disabled]
    assert enabled == ["Strategies", "Models", "Workers", "Placement", "Kernels"]
    assert sidebar.button_group("placement").options == ["auto", "device", "disk"]
    for text in (
        "No chosen strategy works ahead",
        "No NVIDIA GPU",
        "need a GPU",
        "2 runs to measure",
    ):
        assert text in words(sidebar)


def test_with_a_gpu_placement_and_replay_can_be_compared(blank, launched, monkeypatch):
    pretend_gpu(monkeypatch, "Some GPU")
    app = blank()
    app.button_group("placement").set_value(["host", "device"])
    app.button_group("replay").set_value(["on", "off"])
    app.button("run").click()
    assert "32 runs to measure" in words(rerun(app).sidebar)
    assert {"--device=cuda", "--placement=device,host", "--replay=off,on"} <= set(launched[0].commands[0])


def test_run_is_disabled_until_the_choice_makes_sense(blank, tmp_path):
    (file := tmp_path / "*gone*.csv").touch()
    app = blank(graph=add_path(str(file)))
    file.unlink()
    assert rerun(app).button("run").disabled and f"There is no file at {file}" in words(app.sidebar)
    app.multiselect("graph").set_value([])
    assert rerun(app).button("run").disabled and "Choose at least one graph" in words(app.sidebar)


@pytest.mark.parametrize("device", DEVICES)
def test_run_measures_and_shows_the_result(recorded, jobs_in_process, device):
    app = recorded()
    if machine.gpu_available():
        app.button_group("device").set_value(device)
    app.multiselect("graph").set_value([GENERATED]).run()
    app.number_input("events").set_value(3000)
    choose_small(app)
    press_and_wait(app, "run")
    assert not app.error, words(app)

    (path,) = home("profiles").iterdir()
    runs = load_profile(path).runs
    assert [(run.strategy, run.depth) for run in runs] == [("serial", 0), ("dedup", 0), ("lookahead", 1)]
    assert {(run.graph.events, run.steps, run.config.device[:4]) for run in runs} == {(3000, 6, device)}
    assert "Measured here" in words(app)
    assert "All 3 runs trained the same model" in words(app)
    assert charts(app)[0]["data"][-1]["x"] == [run.speedup for run in runs]
    assert "backward" in {trace.get("meta") for trace in charts(app)[0]["data"]}
    for tab in [tab.label for tab in app.tabs]:
        rerun(app, tab)

    later = open_page()
    assert later.selectbox("profile").value == path.stem
    later.selectbox("profile").select("recorded/example")
    assert "Recorded elsewhere" in words(rerun(later))


def test_a_failure_shows_its_message_even_after_a_reload(blank, launched, tmp_path, monkeypatch):
    (tmp_path / "empty.csv").touch()
    app = blank(graph=add_path(str(tmp_path / "empty.csv")))
    assert app.button("run").disabled and "Cannot read empty.csv" in words(app.sidebar)
    monkeypatch.setattr(preview, "WHOLE_BYTES", -1)  # a file too long to read beforehand is left to the job
    _, graph, *_ = press_for_command(rerun(app), launched)
    # `inspect` reads the file as `compare` does, without first loading torch.
    job = start_job(new_id(), dataclasses.replace(launched[0], commands=[["inspect", graph]]))
    wait_for_jobs()
    assert "empty.csv" in job.error
    reloaded = open_page(job=job.id)
    assert job.error in words(reloaded)
    assert not reloaded.button("dismiss").click().run().error


def test_each_graph_has_its_own_headline(recorded):
    profile = made_up_profile(labels=["a, one", "b, one", "a, two", "b, replay on, two"])
    for position, run in enumerate(profile.runs):
        run.graph = dataclasses.replace(run.graph, name=["one", "two"][position // 2])
        run.baseline = position // 2 * 2
        run.speedup = run.speedup_low = run.speedup_high = [1.0, 2.0, 1.0, 7.0][position]
    app = recorded(profile)
    assert "b wins: it trains 2.00× as fast as a," in words(app)
    app.main.button_group[0].set_value(1)
    assert "b (replay on) wins: it trains 7.00× as fast as a," in words(rerun(app))
    assert charts(app)[0]["data"][-1]["x"] == [1, 7]
    assert "7.00× as fast" in words(open_page(**app.query_params))


def test_bad_news_is_shown_first(recorded):
    profile = made_up_profile()
    profile.warnings = ["The stretch is short."]
    profile.runs[1].matches = False
    profile.runs[2].contended = True
    for run in profile.runs[1:]:
        run.speedup, run.speedup_low, run.speedup_high = 0.5, 0.4, 0.6
    app = recorded(profile)
    assert "dedup should have trained the same model as serial" in app.error[0].value
    assert "losses agree ·" not in words(app)
    assert app.get("plotly_chart")[0].proto.spec.count("Another program was using the GPU") == 1
    for text in (
        "No run is faster than serial",
        "The stretch is short.",
        "Open Exactness",
    ):
        assert text in words(app)


@pytest.mark.parametrize("runs", [[("serial", 0)], [("lookahead", 0), ("dedup", 0)]])
def test_every_tab_copes_with_one_step_and_no_counters(recorded, runs):
    profile = made_up_profile(runs=runs, steps=1, gpu=None)
    for run in profile.runs:
        run.counters = run.counters[:0]
    profile.runs[0].spans, profile.runs[0].traced_seconds = profile.runs[0].spans[:0], None
    profile.runs[0].waits = profile.runs[0].waits[:0]
    app = recorded(profile)
    for tab in [tab.label for tab in app.tabs]:
        assert not rerun(app, tab).error
    assert "no readings of how hard" in words(rerun(app, "Details"))


def test_a_wide_window_says_that_it_was_cut(recorded):
    app = recorded(made_up_profile(steps=240))
    (window,) = app.select_slider
    window.set_value(max(run.traced_seconds for run in made_up_profile(steps=240).runs) * 1e3)
    assert "to draw at most 4,000 spans" in words(rerun(app))


def test_a_damaged_profile_gives_a_message_and_leaves_the_rest_usable(recorded):
    recorded()
    (home("profiles") / "bad.dgnn").write_text("not a database")
    app = open_page(profile="bad")
    assert "is not a readable profile" in words(app)
    assert not app.button("run").disabled
    assert app.selectbox("profile").select("recorded/example").run().get("plotly_chart")


def test_without_nsight_nvtxt_comes_with_its_command(recorded, monkeypatch):
    for setting in (NSYS_SETTING, IMPORT_NVTXT_SETTING):
        monkeypatch.setenv(setting, "absent")
    app = rerun(recorded(), "Downloads")
    offered = {button.proto.label for button in app.get("download_button")}
    assert offered == {"dgnn", "nvtxt", "perfetto", "csv", "html", "svg", "pdf"}
    assert app.code[0].value == "ImportNvtxt --cmd create -n tgn-on-made-up.nvtxt -o tgn-on-made-up.nsys-rep"
    assert app.button("convert").disabled
    assert app.button("capture").disabled
    assert "DGNN_NSYS is set to absent" in words(app)


def test_a_converter_that_fails_says_why(recorded, program):
    program("echo 'libssh is missing' >&2; exit 1", IMPORT_NVTXT_SETTING)
    app = rerun(recorded(), "Downloads")
    app.button("convert").click()
    assert "libssh is missing" in words(rerun(app, "Downloads"))


def test_a_capture_is_built_from_the_run_and_never_from_the_stored_command(recorded, launched, program):
    program("exit 1")
    assert "made-up is not at hand" in words(rerun(recorded(made_up_profile(gpu=None)), "Downloads"))

    app = rerun(recorded(sample_profile()), "Downloads")
    app.selectbox("captured").select("lookahead, depth 2")
    command = press_for_command(app, launched, "capture", "Downloads")
    assert command[:2] == ["capture", "communities"]
    assert {"--strategy=lookahead", "--depth=2", "--device=cpu"} <= set(command)
    assert "stored" not in " ".join(command)
    program("echo got as far as nsys >&2; exit 1")
    with pytest.raises(SetupError, match="got as far as nsys"):  # so the command takes those options
        CliRunner().invoke(build(), command, catch_exceptions=False)


def test_a_capture_never_runs_code_that_a_profile_names(recorded, program):
    program("exit 1")
    profile = sample_profile()
    for run in profile.runs:
        run.config = dataclasses.replace(run.config, model="theirs.py:Model")
    app = rerun(recorded(profile), "Downloads")
    assert app.button("capture").disabled
    assert "code that the result names" in words(app)


@pytest.mark.nsight
def test_a_converted_report_can_be_downloaded(recorded):
    if find_import_nvtxt() is None:
        pytest.skip("needs ImportNvtxt")
    app = rerun(recorded(), "Downloads")
    app.button("convert").click()
    assert "nsys-rep" in [button.proto.label for button in rerun(app, "Downloads").get("download_button")]


def sample_profile():
    profile = on_a_sample(made_up_profile(gpu=None))
    profile.command = "stored text"
    for run in profile.runs:
        run.config = dataclasses.replace(run.config, batch_size=20, threads=1)
    return profile
