import dataclasses
import json
import os
import re
import shlex

import pytest
from typer.testing import CliRunner

from engine.analysis.simulate.predict import predict
from engine.cli.main import build
from engine.graphs.load import load_events
from engine.profile.run import GraphInfo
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
    write_events,
)
from workbench.jobs.job import Request, new_id, start_job
from workbench.store import library
from workbench.what_if import question

KINDS = ("measured", "predicted", "real")


def open_what_if(profile=None, /, **query):
    (profile or made_up_profile()).save(library.profile_path("mine"))
    return open_alone("what_if", **{"profile": "mine", **query})


def paste_command(app):
    """The step that the page's command predicts."""
    (line,) = [each.value for each in app.markdown if each.value.startswith("` dgnn predict")]
    result = CliRunner().invoke(build(), [*shlex.split(line.strip("` "))[1:], "--json"])
    assert result.exit_code == 0, result.output
    return milliseconds(json.loads(result.stdout)["ms_per_step"])


def finish(request, profile, exit_code=0):
    """A job that has ended so, and left this profile."""
    job = start_job(new_id(), dataclasses.replace(request, commands=[]))
    wait_until(lambda: job.state == "done")
    job.write("exit-code.json", exit_code)
    profile.save(path := library.profile_path(job.id))
    latest = max(map(library.modified_ns, path.parent.iterdir()))
    os.utime(path, ns=(latest + 10**9,) * 2)
    return job


def checked(depth, ms_per_step):
    """What a real run of prefetch leaves."""
    made = on_a_sample(made_up_profile(gpu=None, runs=[("dedup", 0), ("prefetch", depth)]))
    made.runs[1].ms_per_step = ms_per_step
    return made


def strategy_box(app):
    return next(box for box in app.sidebar.selectbox if box.label == "Strategy")


def traces(app):
    return {trace["name"]: trace for trace in charts(app)[0]["data"]}


def test_it_opens_on_a_prediction_with_its_error_and_the_url_holds_each_change():
    profile = made_up_profile(graph_name=HOSTILE)
    app, plain = open_what_if(profile), predict(profile, run="dedup", strategy="lookahead", depth=1)
    assert figures(app)["Predicted step"] == milliseconds(plain.ms_per_step)
    assert f"It really took {milliseconds(profile.runs[2].ms_per_step)}" in words(app.main)
    assert words(app.main).startswith("lookahead at depth 1 is worth it: 1.29× as fast as dedup.")
    assert app.button("run").label == "Measure it again"
    assert not any("pattern" in traces(app)[f"backward, {kind}"]["marker"] for kind in KINDS)
    layout = charts(app)[0]["layout"]
    assert [frame["line"]["dash"] for frame in layout["shapes"]] == ["dash"]
    after = int(re.search(r"step (\d+) ended", layout["xaxis"]["title"]["text"])[1])
    assert traces(app)["backward, measured"]["text"][0] == f"#{after + 1}"

    rerun(app.number_input("depth").set_value(3).root)
    assert figures(app)["Error of the prediction"] == "Unknown"
    assert app.button("run").label == "Run the real thing"
    rerun(app.multiselect("faster").select("backward").root)
    faster = predict(profile, run="dedup", strategy="lookahead", depth=3, speed={"backward": 2})
    assert faster.ms_per_step < 0.9 * plain.ms_per_step
    reloaded = open_what_if(profile, **app.query_params)
    assert figures(reloaded) == figures(app)
    assert figures(app)["Predicted step"] == milliseconds(faster.ms_per_step)
    assert app.button("run").disabled
    assert "No real run can change a stage's speed" in words(app.sidebar)
    assert paste_command(app) == milliseconds(faster.ms_per_step)
    rerun(app.number_input("speed-backward").set_value(1.0).root)
    assert app.multiselect("faster").value == ["backward"]


def test_the_timeline_opens_on_a_few_steps_even_where_one_plan_covers_many():
    app = open_alone("what_if", profile="recorded/tgn")
    assert all(3 <= len(set(traces(app)[f"backward, {kind}"]["text"])) <= 10 for kind in KINDS)
    assert "--" not in words(app.sidebar)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ({"depth": "-1"}, "Depth must be from 0 to 32, not -1"),
        ({"faster": "read", "speed-read": "0"}, "“read: times as fast” must be from 0.01 to 1,000, not 0"),
    ],
)
def test_a_number_out_of_range_is_refused_by_its_fields_name(query, reason):
    app = open_what_if(on_a_sample(made_up_profile(gpu=None)), tab="Strategy", **query)
    assert [words(app.main).count(reason), len(app.error), len(app.metric)] == [1, 1, 0]
    assert app.button("run").disabled


def test_controls_that_do_not_apply_say_why_and_a_bad_url_is_reset():
    bad = {
        "from": "nothing",
        "faster": "embed",
        "speed-embed": "nan",
        "tab": "x",
        "workers": "8",
        "bandwidth": "1",
    }
    app = open_what_if(strategy="auto", **bad)
    assert [field.label for field in app.number_input if not field.disabled] == ["embed: times as fast"]
    for reason in ("auto picks its own depth", "the size of its gradients", "uses no link"):
        assert reason in words(app.sidebar)
    assert "auto would pick" in words(app.main)
    assert len(app.toast) == 2

    app = open_what_if(made_up_profile(runs=[("serial", 0)]), strategy="lookahead")
    assert "Run a comparison that has dedup" in words(app.main)
    app = open_what_if(made_up_snapshot_profile(), tab="Strategy")
    assert "stale (inexact)" not in strategy_box(app).options
    assert "trains on one worker" in words(app.sidebar)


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


def test_the_command_runs_in_any_folder_with_an_edited_strategy_and_an_upload(tmp_path, monkeypatch):
    (folder := tmp_path / "my uploads").mkdir()
    file, columns = write_events(folder / "it's mine.csv", 12_000), "src=item,dst=user,time=time"
    graph, profile = load_events(file, columns=columns), made_up_profile(gpu=None)
    profile.command = shlex.join(["dgnn", "compare", file.name, f"--columns={columns}"])
    for run in profile.runs:
        run.graph = GraphInfo(graph.name, graph.fingerprint, graph.nodes, graph.events, edge_features=0)
        run.spans.loc[run.spans["stage"] == "step", "bytes"] = 10**6  # the gradients that workers exchange
    read = [str(file), f"--columns={columns}"]
    job = finish(Request(kind="compare", title="mine", commands=[], graphs=[read]), profile)
    app = open_alone("what_if", profile=job.id, workers="2", tab="Strategy")
    box = app.text_area("what-if-text")
    rerun(box.set_value(box.value.replace('lane = "fetch"', 'lane = "loader"')).root)
    monkeypatch.chdir(tmp_path)
    assert "my-lookahead at depth 1 on 2 workers" in words(app.main)
    assert paste_command(app) == figures(app)["Predicted step"]


def test_a_real_run_is_drawn_beside_its_prediction_with_one_error_and_joins_the_depth_chart(launched):
    profile, query = on_a_sample(made_up_profile(gpu=None)), {"strategy": "prefetch", "depth": "3"}
    command = press_for_command(open_what_if(profile, **query), launched)
    assert command[:2] == ["compare", "communities"]
    assert {"--strategy=dedup,prefetch", "--depth=3", "--batch-size=200", "--steps=8"} <= set(command)

    predicted = predict(profile, run="dedup", strategy="prefetch", depth=3).ms_per_step
    made = checked(3, predicted / 0.62)
    made.runs[0].ms_per_step *= 1.2
    app = open_what_if(profile, **query, job=finish(launched[0], made).id)
    assert re.findall(r"\d+% too \w+", words(app.main)) == ["38% too short"]
    assert "no clear gain" in words(app.main)
    assert "the machine's own speed had changed" in words(app.main)
    _, expected, real = traces(app)["average step"]["x"]
    assert expected / real == pytest.approx(0.62)
    assert charts(app)[0]["layout"]["xaxis2"]["range"][1] >= real
    assert "backward, real" in traces(app)

    app = open_what_if(profile, strategy="prefetch", depth="4", tab="Depth and workers")
    assert figures(app)["Error of the prediction"] == "Unknown"
    star = traces(app)["your real run"]
    assert (star["x"], star["y"]) == (["3"], [made.runs[1].ms_per_step])


def test_a_real_run_on_another_machine_is_held_against_a_prediction_from_that_machine(launched):
    profile, query = on_a_sample(made_up_profile(gpu=None)), {"strategy": "prefetch", "depth": "3"}
    app = open_what_if(profile, **query)
    assert "another machine's" in words(app.sidebar)
    press_for_command(app, launched)
    made = checked(3, 1.0)
    made.machine = dataclasses.replace(made.machine, cpu="Slower CPU")
    made.runs[0].ms_per_step *= 3
    again = predict(made, run="dedup", strategy="prefetch", depth=3).ms_per_step
    made.runs[1].ms_per_step = again / 1.25
    finish(launched[0], made)
    app = open_what_if(profile, **query)
    assert figures(app)["Error of the prediction"] == "25% too long"
    assert figures(app)["Predicted step"] == paste_command(app) == milliseconds(again)


def test_a_repeat_that_is_cut_short_never_hides_the_finished_check(launched):
    profile, query = on_a_sample(made_up_profile(gpu=None)), {"strategy": "prefetch", "depth": "3"}
    press_for_command(open_what_if(profile, **query), launched)
    untraced, only_base = checked(3, 9.0), checked(3, 9.0)
    del only_base.runs[1]
    untraced.runs[1].spans, untraced.runs[1].waits = (untraced.runs[1].spans[:0], untraced.runs[1].waits[:0])
    finish(launched[0], untraced, exit_code=130)
    assert "It really took 9.00 ms" in words(open_what_if(profile, **query).main)

    finish(launched[0], checked(3, 4.0))
    finish(launched[0], untraced, exit_code=130)
    finish(launched[0], only_base, exit_code=1)
    app = open_what_if(profile, **query)
    assert "It really took 4.00 ms" in words(app.main)
    assert not app.warning
