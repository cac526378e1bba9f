"""Traces of real GPUs, whose fixes were measured or whose figures other tools agree on."""

import dataclasses
import json
import os
import re
from pathlib import Path

import pytest

import engine

pytestmark = pytest.mark.real_traces


@pytest.fixture(scope="module")
def folder():
    if not (Path(os.environ.get("DGNN_TRACES", "")) / "truth.json").is_file():
        pytest.skip("needs the traces and their truth.json in the folder that DGNN_TRACES names")
    return Path(os.environ["DGNN_TRACES"])


@pytest.mark.parametrize(
    ("name", "bound", "fixes"),
    [
        ("a-launches", "launches", {"as_cuda_graph": "cuda-graph"}),
        ("a-sync", "synchronisation", {"without_sync": "no-sync", "without_load": "scale:load batch=0"}),
        ("a-compute", "compute", {"ms": ()}),
        ("a-copy", "copies", {"pinned_and_overlapped": "overlap-copies"}),
    ],
)
def test_each_loop_gets_its_bound_and_each_fix_is_predicted(folder, name, bound, fixes):
    found = engine.explain(engine.import_trace(folder / f"{name}.json.gz"))
    truth = json.loads((folder / "truth.json").read_text())[name]
    assert (found.bound, found.ms_per_step) == (bound, pytest.approx(found.profiled_ms_per_step, rel=0.03))
    assert {each.change for each in found.advice} == set(fixes.values()) - {()}
    for fix, change in fixes.items():
        assert found.replayer.predict(change).ms_per_step == pytest.approx(truth[fix], rel=0.1)


@pytest.mark.parametrize("name", ["collectives", "stream-waits", "cpu-only", "cuda-graph"])
def test_public_traces_give_their_published_figures(folder, name):
    row = next(
        line for line in (folder / "README.md").read_text().splitlines() if f"| `public-{name}`" in line
    )
    figures = [float(cell.replace(",", "")) / 1000 for cell in re.findall(r"\| ([\d,.]+) ", row)]
    found = engine.explain(engine.import_trace(folder / f"public-{name}.json.gz"))
    assert [ms for gpu in found.gpus for ms in dataclasses.astuple(gpu)[1:]] == pytest.approx(
        figures, rel=0.002
    )
    assert sum(found.critical_path.values()) == pytest.approx(found.replayer.program.recorded_ms, rel=0.03)
