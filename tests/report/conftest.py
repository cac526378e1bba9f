import pytest

from engine.interop.nsight import find_import_nvtxt, find_nsys


@pytest.fixture(scope="session")
def nsys():
    return find_nsys() or pytest.skip("needs nsys, on the PATH or named by DGNN_NSYS")


@pytest.fixture(scope="session")
def import_nvtxt():
    return find_import_nvtxt() or pytest.skip("needs Nsight's ImportNvtxt, named by DGNN_IMPORT_NVTXT")


@pytest.fixture
def program(tmp_path):
    """Make a shell script that stands in for one of Nsight's programs."""

    def make(name, body=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return make
