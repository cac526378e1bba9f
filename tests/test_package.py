"""The wheel, installed apart from the checkout. It borrows this environment's libraries, and no more."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import DEVICES, ROOT
from tests.workbench.helpers import printed_url

PIP = [sys.executable, "-m", "pip", "--quiet", "--no-input"]
OFFLINE = ["--no-deps", "--no-index"]
OPEN_THE_APP = """
import workbench, pathlib
from streamlit.testing.v1 import AppTest
app = AppTest.from_file(str(pathlib.Path(workbench.__file__).with_name("app.py")), default_timeout=120).run()
assert not app.exception and app.get("plotly_chart")
from engine.util.files import find_shipped
print(find_shipped("csrc"))
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--no-build-isolation", "-w", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    """Starts a program of the new environment, in an empty folder."""
    home, folder = wheel.parent / "venv", wheel.parent / "elsewhere"
    folder.mkdir()
    venv.create(home, symlinks=True)
    subprocess.run(
        [*PIP, "--python", home / "bin/python", "install", *OFFLINE, "--no-compile", wheel], check=True
    )
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (libraries / "borrowed.pth").write_text("\n".join(p for p in sys.path if p and Path(p).resolve() != ROOT))
    # With the checkout's cache, nothing is compiled again.
    for cached in (ROOT / "engine").rglob("*.nbc"):
        (copy := libraries / cached.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        shutil.copyfile(cached, copy)
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    settings["DGNN_HOME"] = str(folder / "home")

    def start(program, *arguments):
        command = [home / "bin" / program, *arguments]
        return subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.PIPE, text=True)

    return start


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0
    return text


def test_the_wheel_holds_every_source_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {
            name.removeprefix("engine/_shipped/") for name in archive.namelist() if ".dist-info/" not in name
        }
    sources = [
        path for top in ("engine", "workbench", "csrc", "sample_graphs") for path in (ROOT / top).rglob("*")
    ]
    assert held == {
        path.relative_to(ROOT).as_posix()
        for path in sources
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.parametrize("device", DEVICES)
def test_it_compares_on_a_sample_and_exports_for_nsight(installed, wheel, device):
    options = "--strategy=serial,lookahead --depth=1 --dim=8 --steps=2 --repeats=2 --counters=off"
    options += f" --device={device}"
    runs = json.loads(
        output(installed("dgnn", "compare", "hubs", *options.split(), "--json", "--out=p.dgnn"))
    )
    assert [run["matches"] for run in runs["runs"]] == [True, True]
    output(installed("dgnn", "export", "p.dgnn", "--out=p.nvtxt"))
    assert '"embed' in (wheel.parent / "elsewhere" / "p.nvtxt").read_text()


def test_the_app_starts_and_draws_the_shipped_profile(installed, wheel):
    with installed("dgnn", "app", "--no-browser") as server:
        try:
            sources = Path(output(installed("python", "-c", OPEN_THE_APP)).strip())
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                printed_url(server)
            ) as page:
                assert page.status == 200
        finally:
            server.kill()
    assert sources.is_relative_to(wheel.parent) and (sources / "rows.cu").is_file()
