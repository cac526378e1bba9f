import dataclasses
import re

import pytest

from engine.analysis.compare.sweeps import depth_grid
from engine.instrument import machine
from engine.report.figures.sweeps import grid_figure
from tests.profiles import HOSTILE, made_up_profile
from tests.sweep_profiles import made_up_grid
from tests.workbench.helpers import chart_names, on_a_sample, press_for_command, rerun, words


@pytest.fixture
def sweeps_on(tmp_path, blank):
    """Opens on the tab, since drawing the timelines first would double the time."""

    def open_on(profile):
        profile.save(tmp_path / "example.dgnn")
        return blank(tab="Sweeps")

    return open_on


def test_a_whole_grid_gives_every_chart_and_a_choice_of_what_else_varied(sweeps_on):
    app = sweeps_on(made_up_grid(batch_size=[200, 600], depth=1))
    assert set(chart_names(app)) == {"waterfall", "strategy-depth", "speed-accuracy", "energy"}
    assert re.findall(r"adds (\w+)[,.]", words(app)) == ["deduplication", "pipelining", "fusion", "replay"]
    assert "Exact runs are drawn at their baseline's AP" in words(app)
    assert re.search(r"comes from deduplication \([\d.]+×\), pipelining \(a further", words(app))
    assert "Not measured yet" not in words(app)

    app.selectbox("sweep").select("batch size 600")
    assert "Left out: 12 runs whose AP is not known" in words(rerun(app, "Sweeps"))


def test_a_cpu_profile_says_what_is_missing_and_measures_it(sweeps_on, launched):
    app = sweeps_on(on_a_sample(made_up_profile(gpu=None)))
    assert set(chart_names(app)) == {"waterfall", "strategy-depth"}
    for phrase in ("yet: fusion (", "does not apply to a CPU", "add stale", "not measured on a CPU"):
        assert phrase in words(app)

    *command, _, _ = press_for_command(app, launched, "measure-steps", "Sweeps")
    assert launched[-1].title == "a comparison of techniques for tgn on communities"
    assert command[:2] == ["compare", "communities"]
    assert "--kernels=reference,fused" in command
    assert f"dgnn {' '.join(command)} --out=steps.dgnn" in words(app)


def test_what_a_profile_names_is_shown_but_never_run(sweeps_on, monkeypatch):
    monkeypatch.setattr(machine, "gpu_available", lambda: False)
    elsewhere = made_up_profile(gpu=None, graph_name="pay", labels=[f"{HOSTILE}{n}" for n in range(4)])
    elsewhere.command = "dgnn compare pay.csv.gz --rows=9 --repeats=3"
    own_model = on_a_sample(made_up_profile(gpu=None))
    for run in own_model.runs:
        run.config = dataclasses.replace(run.config, model="mine.py:Model")
    for profile, phrase in (
        (own_model, "If you trust it"),
        (on_a_sample(made_up_profile()), "need an NVIDIA GPU"),
        (elsewhere, "pay is not at hand"),
    ):
        app = sweeps_on(profile)
        assert app.button("measure-steps").disabled
        assert phrase in words(app)
    assert "dgnn compare pay.csv.gz --rows=9 --steps=8" in words(app)
    assert not any("![i](" in caption.value for caption in app.caption)


def test_the_heat_map_names_the_run_that_auto_picked():
    runs = made_up_grid(kernels="fused", replay="on").runs
    runs.append(dataclasses.replace(runs[1], label="auto: dedup"))
    assert grid_figure(depth_grid(runs)).layout.yaxis.ticktext[1:3] == ("dedup", "auto: dedup")
