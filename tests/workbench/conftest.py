import os
import re
import subprocess

import pytest

from engine.interop.nsight import NSYS_SETTING
from engine.util.files import home
from tests.profiles import made_up_profile
from tests.support import ROOT
from tests.workbench.chromium import chromium_page, find_chromium
from tests.workbench.helpers import open_page, printed_url, served
from workbench.compare import capture, controls
from workbench.jobs.job import active_jobs
from workbench.store import library

# Python imports `sitecustomize` as it starts. This one turns `python -m engine SCRIPT …` into a shell.
_AS_SHELL = """
import os, sys
if sys.orig_argv[1:3] == ["-m", "engine"]:
    os.execv("/bin/sh", ["sh", "-c", *sys.orig_argv[3:]])
"""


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


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One app for all the browser's tests. Its home is a link, which each test points at its own."""
    if find_chromium() is None:
        pytest.skip("needs chromium on the PATH or in DGNN_CHROMIUM")
    link = tmp_path_factory.mktemp("server") / "home"
    options = {"cwd": ROOT, "env": {**os.environ, "DGNN_HOME": str(link)}, "stdout": subprocess.PIPE}
    with served(["engine", "app", "--no-browser"], "--port", text=True, **options) as (process, port):
        yield link, port, printed_url(process)


@pytest.fixture
def page(server, own_home):
    """A page with the app open. It must ask for nothing outside the app: no statistics and no images."""
    link, port, url = server
    link.unlink(missing_ok=True)
    link.symlink_to(home(""))
    with chromium_page(1280, 720) as page:
        outside = []

        def refuse(route):
            outside.append(route.request.url)
            route.abort()

        page.route(re.compile(rf"^https?://(?!127\.0\.0\.1:{port}/)"), refuse)
        page.goto(url)
        yield page
        assert outside == []


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """Open the page on a given profile, in place of the one that ships."""
    monkeypatch.setattr(library, "RECORDED", tmp_path)

    def open_on(profile=None):
        (profile or made_up_profile()).save(tmp_path / "example.dgnn")
        return open_page()

    return open_on


@pytest.fixture
def launched(monkeypatch):
    """Collect the jobs that the page asks for, without starting them."""
    requests = []
    for module in (controls, capture):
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
