import pytest

from engine.report.nsight import NSYS_SETTING
from workbench.jobs import running_job


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Each test starts with no jobs or profiles, and leaves no job running."""
    monkeypatch.setenv("DGNN_HOME", str(tmp_path / "home"))
    yield
    if job := running_job():
        job.cancel()


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a shell script in place of one of Nsight's programs."""

    def install(script, setting=NSYS_SETTING):
        path = tmp_path / setting.lower()
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv(setting, str(path))

    return install
