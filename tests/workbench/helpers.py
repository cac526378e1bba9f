"""Helpers for the app's tests."""

import dataclasses
import json
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import psutil
from streamlit.testing.v1 import AppTest

from engine.graphs.datasets.samples import samples
from engine.util.files import home
from tests.support import ROOT
from workbench.jobs.job import Job
from workbench.widgets.markup import BREAK

APP = ROOT / "workbench" / "app.py"


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def wait_for_jobs():
    """Until they have ended, which is a moment after they leave the queue."""
    wait_until(lambda: not any(Job(folder).active for folder in home("jobs").iterdir()))


def open_page(**query):
    return _open(AppTest.from_file(str(APP), default_timeout=120), query)


def open_alone(folder, **query):
    """A page other than the first, to which `AppTest` cannot navigate."""
    script = f"from workbench.widgets.frame import draw_page; draw_page({folder!r})"
    return _open(AppTest.from_string(script, default_timeout=120), query)


def _open(app, query):
    app.query_params.update(query)
    return rerun(app)


def rerun(app, tab=None):
    if tab:
        app.query_params["tab"] = tab
    assert not app.run().exception, app.exception[0].proto
    return app


def figures(app):
    return {metric.label: metric.value for metric in app.metric}


def charts(app):
    return [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]


def chart_names(app):
    return [chart.key.removeprefix("figure-") for chart in app.get("plotly_chart") if chart.key]


def on_a_sample(profile, name="communities"):
    """So that its graph is at hand."""
    sample = samples()[name]
    for run in profile.runs:
        sizes = {"events": sample.events, "edge_features": sample.edge_features}
        run.graph = dataclasses.replace(run.graph, name=name, **sizes)
    return profile


def press_for_command(app, launched, button="run", tab=None):
    app.button(button).click()
    rerun(app, tab)
    return launched[-1].commands[-1]


def press_and_wait(app, button, tab=None):
    app.button(button).click()
    rerun(app, tab)
    wait_for_jobs()
    return rerun(app)


def words(block):
    """All the prose in a block, as the browser shows it."""
    kinds = ("markdown", "caption", "info", "warning", "error")
    text = "\n".join(element.value for kind in kinds for element in getattr(block, kind))
    return re.sub(r"\\(.)|\*\*", r"\1", text.replace(BREAK, ""))


def write_events(path, events):
    """An hour apart from 2024, latest first."""
    rows = (f"u{i % 7},i{i % 5},{1_704_067_200 + 3600 * i}" for i in reversed(range(events)))
    path.write_text("\n".join(["user,item,time", *rows]))
    return path


def processes_of(job):
    """The job's supervisor and its descendants, found as a user would find them."""
    for process in psutil.process_iter(["cmdline"]):
        if str(job.folder) in (process.info["cmdline"] or ()):
            return [process, *process.children(recursive=True)]
    return []


def living(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def printed_url(server):
    """What the server prints. It must have been started with its output piped, as text."""
    return next(line.strip() for line in server.stdout if "http://" in line)


@contextmanager
def served(arguments, port_flag, **options):
    """Start `python -m ARGUMENTS` on a free port, and yield the process and the port once it answers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, f"{port_flag}={port}"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def answers():
        assert server.poll() is None, "the server ended"
        try:
            with direct.open(f"http://127.0.0.1:{port}/_stcore/health"):
                return True
        except OSError:
            return False

    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as server:
        try:
            wait_until(answers, 60)
            yield server, port
        finally:
            server.kill()
