import dataclasses
import gc

import numpy as np
import pytest
import torch

import engine
from engine.config import RunConfig
from engine.errors import TrainingError
from engine.training import auto_placement
from engine.training.events.dataset import Dataset
from engine.util.failures import finished

MIB = 2**20


@pytest.mark.parametrize(
    ("runs", "room", "expected"),
    [
        ([{}], 20, ["device"]),
        ([{}], 12, ["host"]),
        ([{"model": "apan"}], 20, ["host"]),  # a mailbox is ten more rows a node
        ([{}] * 8, 20, ["host"] * 8),  # they share the features, and not the memory
        ([{}] * 3, 20, ["device"] * 3),
        ([{"placement": "device"}, {}], 1, ["device", "host"]),
        ([{"workers": 2}], 1, ["host"]),
        ([{"model": "missing.py:Model"}], 20, ["device"]),
        ([{"batch_size": 200}], 40, ["device"]),
        ([{"batch_size": 200, "strategy": "serial"}], 40, ["host"]),  # a row for each request
    ],
)
def test_tables_that_would_crowd_the_gpu_go_to_the_host(monkeypatch, runs, room, expected):
    # 10 MiB of features, and 1.2 of a run's own.
    graph = engine.generate_graph("uniform", events=20_480, nodes=1000, edge_features=128)
    dataset = Dataset(dataclasses.replace(graph, times=np.arange(graph.events)))
    monkeypatch.setattr(
        auto_placement, "resolve", lambda config: dataclasses.replace(config, device="cuda:0")
    )
    monkeypatch.setattr(
        auto_placement, "free_memory", lambda device: (room if device.type == "cuda" else 999) * MIB
    )
    chosen = auto_placement.choose_placements(
        [(dataset, RunConfig(**{"batch_size": 1} | run)) for run in runs]
    )
    assert [config.placement for config in chosen] == expected


def test_a_run_that_auto_makes_the_same_as_another_is_measured_once():
    options = {"strategy": "dedup", "steps": 2, "repeats": 2, "dim": 8, "device": "cpu"}
    runs = engine.compare("hubs", placement=["auto", "device", "host"], **options).runs
    assert [run.label for run in runs] == ["dedup, placement device", "dedup, placement host"]


@pytest.fixture
def outgrown():
    """A graph with 977 MiB of features, and a GPU that has 500 left."""
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 500 * MIB) / total)
    yield engine.generate_graph("hubs", events=500_000, edge_features=512)
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.gpu
def test_a_capped_gpu_trains_from_host_memory_and_says_so(outgrown):
    result = engine.train(outgrown, epochs=1)
    assert (result.config.placement, result.config.depth) == ("host", 1)
    assert "Chose host placement" in result.warnings[0] and result.test_ap > 0.55


@pytest.mark.gpu
def test_a_run_that_really_runs_out_of_gpu_memory_costs_the_comparison_no_other(outgrown):
    options = {"strategy": "dedup", "steps": 4, "repeats": 2, "counters": "off"}
    with pytest.raises(TrainingError, match=r"GPU ran out of memory.*--placement host") as raised:
        engine.compare(outgrown, placement=["device", "auto"], **options)
    profile = finished(raised.value)
    assert [run.config.placement for run in profile.runs] == ["host"]
    assert any("Chose host placement" in warning for warning in profile.warnings)


def test_spare_rows_count_towards_a_runs_tables():
    graph = engine.generate_graph("uniform", events=20_000, nodes=1000)
    fine, coarse = (
        Dataset(dataclasses.replace(graph, times=np.arange(20_000) // tied)) for tied in (1, 1000)
    )
    assert coarse.state_bytes(RunConfig()) - fine.state_bytes(RunConfig()) == 1000 * 4 * 200
