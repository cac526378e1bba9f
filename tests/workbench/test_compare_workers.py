"""The Compare page with several workers and with inexact strategies. Nothing here starts a worker."""

import dataclasses

from engine.instrument import machine
from tests.profiles import made_up_worker_profile
from tests.workbench.helpers import charts, on_a_sample, press_for_command, rerun, words


def test_workers_enable_the_partition_and_turn_replay_off(blank, launched, monkeypatch):
    monkeypatch.setattr(machine, "gpu_name", lambda: "Some GPU")
    monkeypatch.setattr(machine, "usable_cores", lambda: 3)
    app = blank()
    assert "Workers" not in [tab.label for tab in app.tabs]
    assert app.button_group("partition-disabled").disabled
    assert "One worker owns every node" in words(app.sidebar)

    app.button_group("workers").set_value([3, 1])
    rerun(app).button_group("partition").select("range")
    assert {"--workers=1,3", "--partition=range,balanced", "--replay=off"} <= set(
        press_for_command(app, launched)
    )
    assert all(text in words(app.sidebar) for text in ("24 runs to measure", "share a GPU cannot replay"))
    assert "would share" not in words(app.sidebar)
    app.button_group("workers").select(4)
    assert "4 workers would share 3 cores" in words(rerun(app).sidebar)

    app.button_group("workers").set_value([])
    assert "at least one count of workers" in words(rerun(app).sidebar)

    app.button_group("model").set_value(["tgcn"])
    assert "A snapshot model trains on one worker" in words(rerun(app).sidebar)
    assert not [
        flag
        for flag in set(press_for_command(app, launched))
        if flag.startswith(("--workers", "--partition"))
    ]


def test_inexact_strategies_are_marked_and_come_after_the_exact(blank, launched):
    app = blank()
    assert app.button_group("strategy").options[-2:] == ["hierarchical (inexact)", "stale (inexact)"]
    app.button_group("strategy").set_value(["hierarchical"])
    assert "Add an exact one" in words(rerun(app).sidebar)
    app.button_group("strategy").select("lookahead")
    app.number_input("accuracy_steps").set_value(32)
    assert {"--strategy=lookahead,hierarchical", "--accuracy-steps=32"} <= set(
        press_for_command(app, launched)
    )


def test_the_headline_names_an_exact_winner_and_the_inexact_run_with_its_cost(recorded):
    app = recorded(made_up_worker_profile(strategy=["lookahead", "stale"]))
    assert "lookahead at depth 1 (workers 2, partition balanced) wins: it trains 2.20×" in words(app)
    assert "(inexact, workers 2, partition balanced) gives 4.40×, with AP −1.50 points." in words(app)
    assert "losses agree ·" not in words(app)
    assert not app.error


def test_an_inexact_baseline_is_said_to_be_one(recorded):
    app = recorded(made_up_worker_profile(strategy=["stale", "lookahead"], workers=1))
    assert "The baseline is inexact itself" in words(app)
    assert not app.error


def test_every_tab_copes_with_workers_and_says_what_it_leaves_out(recorded):
    app = recorded(made_up_worker_profile(workers=[1, 8], partition=["range", "balanced"]))
    assert "1 and 8 workers" in words(app) and len(app.multiselect("shown").value) == 3
    app.toggle("side-lanes").set_value(False)
    assert "Side lanes are hidden" in words(rerun(app))
    lanes = charts(app)[0]["layout"]["yaxis"]["ticktext"]
    assert {lane.split()[-1] for lane in lanes} == {"compute"}

    tabs = {tab.label: words(rerun(app, tab.label)) for tab in list(app.tabs)}
    assert "only the first one is read" in tabs["Details"]
    assert "gives up training the very same model" in tabs["Exactness"]
    assert len(rerun(app, "Workers").get("plotly_chart")) == 4


def test_a_capture_repeats_a_runs_workers_unless_they_would_swamp_the_machine(
    recorded, launched, program, monkeypatch
):
    program("exit 1")
    monkeypatch.setattr(machine, "usable_cores", lambda: 2)
    profile = on_a_sample(made_up_worker_profile(partition="range"))
    profile.runs[-1].config = dataclasses.replace(profile.runs[-1].config, workers=64)
    app = rerun(recorded(profile), "Downloads")
    command = press_for_command(app, launched, "capture", "Downloads")
    assert {"--workers=2", "--partition=range", "--strategy=serial"} <= set(command)
    app.selectbox("captured").select(profile.runs[-1].label)
    assert "64 workers, too many for 2 cores" in words(rerun(app, "Downloads"))
