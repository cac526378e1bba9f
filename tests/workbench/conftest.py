import dataclasses
import os
import subprocess

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import local_script_runner
from typer.testing import CliRunner

from engine.cli.main import build
from engine.interop.nsight import NSYS_SETTING
from engine.util.files import home
from tests.profiles import made_up_profile
from tests.support import ROOT
from tests.workbench.chromium import chromium, find_chromium
from tests.workbench.helpers import open_page, printed_url, served
from workbench.compare import capture, controls, missing_steps
from workbench.jobs.job import active_jobs, start_job
from workbench.kernels import controls as kernel_controls
from workbench.store import library
from workbench.what_if import real_run
from workbench.widgets import job_status

# Python imports `sitecustomize` as it starts. This one turns `python -m engine SCRIPT …` into a shell.
_AS_SHELL = """
import os, sys
if sys.orig_argv[1:3] == ["-m", "engine"]:
    os.execv("/bin/sh", ["sh", "-c", *sys.orig_argv[3:]])
"""
_OFFLINE = ("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
# Tabs that share a process compile the app's scripts once. None lives long enough to repay optimising them.
_THRIFTY = (
    "--process-per-site",
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode --min-semi-space-size=64",
)


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Each test starts with no jobs or profiles, and leaves no job running."""
    monkeypatch.setenv("DGNN_HOME", str(tmp_path / "home"))
    yield
    for job in reversed(active_jobs()):
        job.cancel()


@pytest.fixture
def shell_jobs(tmp_path, monkeypatch):
    """A job's commands are shell scripts with their arguments, which start at once and do as a test says."""
    (folder := tmp_path / "site").mkdir()
    (folder / "sitecustomize.py").write_text(_AS_SHELL)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def no_components(monkeypatch):
    """The app uses none, and `AppTest` would search every installed package for them at each opening."""
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def no_polling(monkeypatch):
    """`AppTest` would interrupt the page every millisecond, to see whether it has ended."""
    poll = local_script_runner.require_widgets_deltas

    def wait(runner, timeout):
        runner._script_thread.join(timeout)
        poll(runner, 0 if runner._script_thread.is_alive() else timeout)

    monkeypatch.setattr(local_script_runner, "require_widgets_deltas", wait)


@pytest.fixture
def jobs_in_process(monkeypatch):
    """A job's commands run here, where torch is loaded already, and the job itself is left with none."""

    def start(job_id, request):
        for command in request.commands:
            result = CliRunner().invoke(build(), command, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        return start_job(job_id, dataclasses.replace(request, commands=[]))

    monkeypatch.setattr(job_status, "start_job", start)


@pytest.fixture
def blank(tmp_path, monkeypatch):
    """Open the page with no profile, for a test that needs no chart drawn."""
    monkeypatch.setattr(library, "RECORDED", tmp_path)
    return open_page


@pytest.fixture
def recorded(tmp_path, blank):
    """Open the page on a given profile, in place of the one that ships."""

    def open_on(profile=None):
        (profile or made_up_profile()).save(tmp_path / "example.dgnn")
        return blank()

    return open_on


@pytest.fixture
def launched(monkeypatch):
    """Collect the jobs that the page asks for, without starting them."""
    requests = []
    for module in (controls, capture, missing_steps, kernel_controls, real_run):
        monkeypatch.setattr(module, "launch", lambda job_id, request: requests.append(request))
    return requests


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a shell script in place of one of Nsight's programs."""

    def install(script, setting=NSYS_SETTING):
        path = tmp_path / setting.lower()
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv(setting, str(path))

    return install


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One app for all the tests. Its home is a link, which each test points at its own."""
    if find_chromium() is None:
        pytest.skip("needs chromium on the PATH or in DGNN_CHROMIUM")
    link = tmp_path_factory.mktemp("server") / "home"
    options = {"cwd": ROOT, "env": {**os.environ, "DGNN_HOME": str(link)}, "stdout": subprocess.PIPE}
    with served(["engine", "app", "--no-browser"], "--port", text=True, **options) as (process, _):
        yield link, printed_url(process)


@pytest.fixture(scope="module")
def window(server):
    """Its tabs share a cache, which routing their requests would turn off. So it resolves no host instead.

    Playwright keeps an event loop running, which other files' tests cannot have.
    """
    with chromium(*_OFFLINE, *_THRIFTY) as browser:
        context = browser.new_context(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
        context.set_default_timeout(60_000)
        context.new_page().goto(server[1].partition("?")[0] + "_stcore/health")  # keeps the tabs' process
        yield context


@pytest.fixture
def visit(server, window, own_home):
    """Open an address of the app, which must ask for nothing outside it: no statistics and no images."""
    link, url = server
    link.unlink(missing_ok=True)
    link.symlink_to(home(""))
    root, _, token = url.partition("?")
    asked = []
    with window.new_page() as page:
        page.on("request", lambda request: asked.append(request.url))

        def open_at(path="", query=""):
            page.goto(f"{root}{path}?{token}&{query}")
            return page

        yield open_at
    assert [address for address in asked if address.startswith("http") and not address.startswith(root)] == []
