"""Fixtures for all tests, and the rule for what may be skipped."""

import gc
import os
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import pytest

from engine.util.startup import collect_seldom
from tests.support import gpu_present

collect_seldom()


def pytest_addoption(parser):
    parser.addoption("--every-case", action="store_true", help="run all cases of the tests marked pairwise")


def find_repetitions(items):
    """The CPU cases of `pairwise` tests in which no two values meet that do not also meet in the rest."""
    tests = defaultdict(dict)
    for item in items:
        if item.get_closest_marker("pairwise") and not item.get_closest_marker("gpu"):
            tests[item.function][item] = set(combinations(map(repr, item.callspec.params.items()), 2))
    for cases in tests.values():
        unmet = set().union(*cases.values())
        while unmet:
            unmet -= cases.pop(max(cases, key=lambda case: len(cases[case] & unmet)))
    return [item for cases in tests.values() for item in cases]


@pytest.hookimpl(trylast=True)  # after -k and -m have chosen
def pytest_collection_modifyitems(config, items):
    repetitions = [] if config.getoption("--every-case") else find_repetitions(items)
    config.hook.pytest_deselected(items=repetitions)
    items[:] = [item for item in items if item not in repetitions]
    # Short files go last, so that the processes of `make test` end together.
    items.sort(key=lambda item: item.path.parent.name == "graphs")
    needing_gpu = [item for item in items if item.get_closest_marker("gpu")]
    if needing_gpu and not gpu_present():
        for item in needing_gpu:
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With DGNN_REQUIRE_TOOLS set, as in CI, only the lack of a GPU or of a privilege excuses a test."""
    report = yield
    excused = item.get_closest_marker("gpu") or item.get_closest_marker("namespaces")
    if report.skipped and os.environ.get("DGNN_REQUIRE_TOOLS") and not excused:
        report.outcome = "failed"
        report.longrepr = f"DGNN_REQUIRE_TOOLS is set, and this test was skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DGNN_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("DGNN_MIRROR", "none")  # no URL, so that no test can reach a publisher
        yield


@pytest.fixture(autouse=True, scope="session")
def shared_cores():
    """The tests run in two processes, and many call torch outside any run, where its threads would spin."""
    from engine.training.spinning import spinning_only_on_free_cores

    with spinning_only_on_free_cores(os.cpu_count()):
        yield


@pytest.fixture(autouse=True, scope="module")
def frozen_imports():
    """Some of our code collects garbage, which would walk every library that any test has imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def real_graph():
    """Find a public graph by its file name, or skip."""

    def find(name):
        path = Path(os.environ.get("DGNN_DATA", "")) / "events" / name
        if "DGNN_DATA" not in os.environ or not path.is_file():
            pytest.skip(f"needs events/{name} in the folder that DGNN_DATA names")
        return path.resolve()

    return find
