import dataclasses
import json
import shlex

import pytest
from typer.testing import CliRunner

from engine.analysis.simulate.predict import predict
from engine.cli.main import build
from engine.graphs.load import load_events
from engine.instrument import machine
from engine.util.words import milliseconds
from tests.profiles import HOSTILE, made_up_profile, made_up_snapshot_profile
from tests.workbench.helpers import (
    charts,
    figures,
    on_a_sample,
    open_alone,
    press_for_command,
    rerun,
    wait_until,
    words,
)
from workbench.jobs.job import new_id, start_job
from workbench.store import library
from workbench.what_if import question


def open_what_if(profile=None, /, **query):
    (profile or made_up_profile()).save(library.profile_path("mine"))
    return open_alone("what_if", **{"profile": "mine", **query})


def test_it_opens_on_a_prediction_with_its_error_and_the_url_holds_each_change():
    profile = made_up_profile(graph_name=HOSTILE)
    app, plain = open_what_if(profile), predict(profile, run="dedup", strategy="lookahead", depth=1)
    error = plain.ms_per_step / profile.runs[2].ms_per_step - 1
    assert figures(app)["Predicted step"] == milliseconds(plain.ms_per_step)
    assert figures(app)["Error of the prediction"] == f"{error:+z.1%}"
    assert "![i](" not in "".join(each.value for each in (*app.markdown, *app.caption))
    hatched = {bar["name"]: "pattern" in bar["marker"] for bar in charts(app)[0]["data"]}
    assert (hatched["backward, measured"], hatched["backward, predicted"]) == (False, True)

    rerun(app.number_input("depth").set_value(3).root)
    assert figures(app)["Error of the prediction"] == "Unknown"
    rerun(app.multiselect("what-if-stages").select("backward").root)
    faster = predict(profile, run="dedup", strategy="lookahead", depth=3, speed={"backward": 2})
    assert faster.ms_per_step < 0.9 * plain.ms_per_step
    reloaded = open_what_if(profile, **app.query_params)
    assert figures(reloaded) == figures(app)
    assert figures(app)["Predicted step"] == milliseconds(faster.ms_per_step)
    assert app.button("run").disabled
    assert "No real run can change a stage's speed" in words(app.sidebar)

    command = shlex.split(app.main.markdown[-1].value.strip("` "))
    printed = CliRunner().invoke(build(), [*command[1:], "--json"]).stdout
    assert json.loads(printed)["ms_per_step"] == pytest.approx(faster.ms_per_step)


def test_controls_that_do_not_apply_say_why_and_a_bad_url_is_reset():
    bad = {"from": "nothing", "speed-embed": "nan", "tab": "x", "workers": "8", "bandwidth": "1"}
    app = open_what_if(strategy="auto", **bad)
    assert [field.label for field in app.number_input if not field.disabled] == ["embed: times as fast"]
    for reason in ("auto picks its own depth", "without replay", "A link matters only", "the graph made-up"):
        assert reason in words(app.sidebar)
    assert "auto would pick" in words(app.main)
    assert len(app.toast) == 3

    app = open_what_if(made_up_profile(runs=[("serial", 0)]), strategy="lookahead")
    assert "Measure a profile that has dedup" in words(app.main)
    app = open_what_if(made_up_snapshot_profile(), tab="Strategy")
    assert "stale (inexact)" not in app.selectbox("strategy").options
    assert "takes one worker" in words(app.sidebar)


def test_the_sweep_draws_predictions_dashed_beside_the_measured_runs():
    profile = made_up_profile()
    (chart,) = charts(open_what_if(profile, tab="Depth and workers"))
    lines = {line["name"]: line for line in chart["data"]}
    assert lines["lookahead, measured"]["y"] == [run.ms_per_step for run in profile.runs[2:]]
    swept = lines["lookahead, predicted"]
    assert swept["line"]["dash"] == "dash"
    deepest = predict(profile, run="dedup", strategy="lookahead", depth=8)
    assert (swept["x"][-1], swept["y"][-1]) == ("8", deepest.ms_per_step)


def test_a_graph_is_read_again_with_its_jobs_options(tmp_path):
    file = tmp_path / "events.csv"
    file.write_text("t,a,b\n" + "".join(f"{n},{n % 5},{n % 7}\n" for n in range(60)))
    read = question._graph((str(file), "--columns=src=b,dst=a,time=t", "--rows=40", "--bipartite"), 0)
    wanted = load_events(file, columns="src=b,dst=a,time=t", rows=40, bipartite=True)
    assert (read.events, read.fingerprint) == (40, wanted.fingerprint)


@pytest.mark.parametrize("same_machine", [True, False])
def test_the_real_run_holds_base_and_prediction_and_its_error_is_found_again(launched, same_machine):
    profile = on_a_sample(made_up_profile(gpu=None))
    if same_machine:
        here = {"cpu": machine.cpu_name(), "cores": machine.usable_cores()}
        profile.machine = dataclasses.replace(profile.machine, **here)
    app = open_what_if(profile, strategy="prefetch", depth="3")
    assert ("another machine's" in words(app.sidebar)) != same_machine
    command = press_for_command(app, launched)
    assert command[:2] == ["compare", "communities"]
    assert {"--strategy=dedup,prefetch", "--depth=3", "--batch-size=200", "--steps=8"} <= set(command)

    made = on_a_sample(made_up_profile(gpu=None, runs=[("dedup", 0), ("prefetch", 3)]))
    for run in made.runs:
        run.ms_per_step *= 2
    job = start_job(new_id(), dataclasses.replace(launched[0], commands=[]))
    wait_until(lambda: job.state == "done")
    made.save(library.profile_path(job.id))
    app = open_what_if(profile, strategy="prefetch", depth="3", job=job.id)
    source = profile if same_machine else made
    error = predict(source, run="dedup", strategy="prefetch", depth=3).ms_per_step / made.runs[1].ms_per_step
    assert figures(app)["Error of the prediction"] == f"{error - 1:+z.1%}"
    assert ("another machine's" in words(app.main)) != same_machine
    rerun(app.number_input("depth").set_value(4).root)
    assert figures(app)["Error of the prediction"] == "Unknown"
