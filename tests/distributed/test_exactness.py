import functools
import itertools

import numpy as np
import pytest

from engine.training.events.dataset import Dataset
from tests.distributed.tasks import in_workers, many_runs, once, outcome
from tests.support import ROOT
from tests.training.helpers import SMALL, assert_exact, random_graph

# The last training batch has 3 of 22 events, so all workers but the first have none.
GRAPH = random_graph(events=1576, node_features=2)
BASE = {**SMALL, "batch_size": 22, "chunks": 2}
MODELS = ["tgn", "jodie", "apan"]
EXACT = ["serial", "dedup", "prefetch", "microbatch", "lookahead"]
PARTITIONS = {2: "range", 3: "balanced", 4: "modulo"}
INSPECTED = [f"4 {model} lookahead" for model in MODELS] + ["3 tgn serial", "3 tgn dedup", "3 tgn lookahead"]


def runs_of(sizes):
    """The sizes take turns, so each meets every model and strategy."""
    runs = {}
    for turn, workers in enumerate(sizes):
        sharing = {
            "workers": workers,
            "partition": PARTITIONS[workers],
            "placement": ("device", "host")[workers % 2],
        }
        for number, (model, name) in enumerate(itertools.product(MODELS, EXACT)):
            if number % len(sizes) == turn or f"{workers} {model} {name}" in INSPECTED:
                runs[f"{workers} {model} {name}"] = {"model": model, "strategy": name, **sharing}
    # The last run must have every worker, since the checks of resuming take its options.
    sharings = itertools.cycle({"workers": workers, "placement": "host"} for workers in sizes)
    for model in MODELS:
        runs[f"{model} frozen"] = {"model": model, "learning_rate": 0, "depth": 3, **next(sharings)}
    for name, options in {
        "hierarchical": {"strategy": "hierarchical", "kernels": "reference"},
        "stale": {"strategy": "stale", "model": "apan"},
        "early write": {"depth": 0},
        "deep": {"depth": 8, "kernels": "reference", "model": "jodie"},
        "unseeded": {"model": "tests.distributed.tasks:DrawnByRank"},
        "own model": {"model": f"{ROOT}/examples/decaying_memory.py:DecayingMemory"},
    }.items():
        runs[f"{name} delayed"] = {**options, **next(sharings)}
    return {name: BASE | options for name, options in runs.items()}


def on_a_gpu(workers, backend):
    own = {"device": "cuda:0", "workers": workers, "backend": backend}
    return {name: run | own for name, run in runs_of([max(2, workers)]).items()}


def half_rehearsed(runs):
    """A CPU can replay as a GPU would, with padded routes. The runs whose bytes are counted do not."""
    return {
        name: run | {"replay": "off" if name in INSPECTED[3:] or number % 3 == 1 else "on"}
        for number, (name, run) in enumerate(runs.items())
    }


def with_delays(runs):
    """Every exact run, and five again without replay: twenty that must end however ranks are held up."""
    exact = [name for name in runs if name[0].isdigit()]
    eager = {f"{name} eager delayed": runs[name] | {"replay": "off"} for name in exact[::3]}
    return eager | {name + " delayed" * (name in exact): run for name, run in runs.items()}


def of_tgn(runs):
    """Ranks on one GPU take turns of milliseconds, so four are slow."""
    return {name: run for name, run in runs.items() if name.startswith("4 tgn")}


SETUPS = {
    "cpu": (4, half_rehearsed(runs_of([2, 3, 4]))),
    "gloo on a gpu": (4, on_a_gpu(4, "gloo")),
    "nccl1": (1, on_a_gpu(1, "nccl")),
    "nccl2": (2, with_delays(on_a_gpu(2, "nccl"))),
    "nccl4": (4, of_tgn(on_a_gpu(4, "nccl"))),
}
CASES = [
    pytest.param(setup, name, marks=[pytest.mark.gpu] * (setup != "cpu"))
    for setup, (_, runs) in SETUPS.items()
    for name in runs
]


@once
def outcomes(setup):
    return in_workers(
        many_runs,
        SETUPS[setup][0],
        GRAPH,
        runs=SETUPS[setup][1],
        rehearse=setup == "cpu",
        share_a_gpu="nccl" in setup,
    )


@functools.cache
def alone(**options):
    return outcome(Dataset(GRAPH), BASE | options)


@pytest.mark.parametrize("model", MODELS)
def test_workers_with_no_events_in_the_last_batch_add_nothing_to_it(model):
    got, expected = (
        outcomes("cpu")[f"4 {model} lookahead"],
        alone(model=model, strategy="serial", learning_rate=1e-3),
    )
    assert got["last_shares"] == [3, 0, 0, 0]
    assert got["losses"][-1] == pytest.approx(expected["losses"][-1], abs=1e-4)
    # Adam's mean is the first place where a gradient from an idle worker's padding would show.
    np.testing.assert_allclose(got["mean_gradient"], expected["mean_gradient"], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("setup", "name"), CASES)
def test_workers_train_the_model_that_one_does(setup, name):
    run = SETUPS[setup][1][name]
    strategy = run["strategy"] if run.get("strategy") in ("hierarchical", "stale") else "serial"
    expected = alone(model=run.get("model", "tgn"), strategy=strategy, learning_rate=run["learning_rate"])
    got = outcomes(setup)[name]
    assert_exact(got["losses"], expected["losses"])
    assert got["losses"][-1] == pytest.approx(expected["losses"][-1], abs=5e-4)
    tolerance = 1e-3 if run["learning_rate"] else 1e-5
    np.testing.assert_allclose(got["rows"], expected["rows"], rtol=0, atol=tolerance)
    np.testing.assert_allclose(got["logits"], expected["logits"], rtol=0, atol=tolerance)
    assert got["replay"] == run.get("replay", "on" if "nccl" in setup else "off")
    assert (got["traffic"]["padding_bytes"] > 0) == (got["replay"] == "on" and run["workers"] > 1)
    if setup == "cpu":  # where Python sees every collective
        assert got["sent"] == got["traffic"]["padding_bytes"] + np.sum(got["traffic"]["row_bytes_between"])
    assert got["ap"] == pytest.approx(expected["ap"], abs=0.005)
    # A row that several workers would write is written once.
    assert got["traffic"]["rows_written"] == expected["traffic"]["rows_written"]
    assert sum(got["shards"]) == GRAPH.nodes and max(got["shards"]) < 1.2 * GRAPH.nodes / run["workers"]
    assert len(got["rows"]) > GRAPH.nodes, "some writes should have been held in spare rows"


@pytest.mark.parametrize(
    "setup", [pytest.param(name, marks=[pytest.mark.gpu] * (name != "cpu")) for name in SETUPS]
)
@pytest.mark.parametrize("strategy", ["lookahead", "stale", "hierarchical"])
def test_workers_resume_bit_for_bit(setup, strategy):
    resumed, whole = outcomes(setup)["resumed"][strategy]
    assert resumed == whole and len(whole) == 9


def test_workers_that_disagree_say_so():
    assert "disagree on --seed: worker 0 has 0, and worker 1 has 1" in outcomes("cpu")["unlike seeds"]


def test_the_plans_count_what_crosses_between_workers():
    serial, dedup, ahead = (
        outcomes("cpu")[f"3 tgn {name}"]["traffic"] for name in ("serial", "dedup", "lookahead")
    )
    row_bytes = 4 * 2 * BASE["dim"]
    for traffic in (serial, dedup, ahead):
        between = np.array(traffic["row_bytes_between"])
        handled = row_bytes * (traffic["rows_read"] + traffic["rows_forwarded"] + traffic["rows_written"])
        assert between.trace() == 0 and between.sum() % row_bytes == 0
        assert (between.sum() / handled == pytest.approx(2 / 3, abs=0.07)) == (traffic is serial)
        assert max(traffic["bytes_served"]) < 1.1 * np.mean(traffic["bytes_served"])
    assert max(serial["bytes_served"]) < 1.01 * np.mean(serial["bytes_served"])
    assert (
        np.sum(dedup["row_bytes_between"])
        == sum(dedup["bytes_served"])
        < np.sum(serial["row_bytes_between"]) / 1.5
    )
    assert sum(ahead["bytes_served"]) < np.sum(ahead["row_bytes_between"])  # `relay` serves no owner's rows
    assert serial["gradient_bytes"] == dedup["gradient_bytes"] > 0
