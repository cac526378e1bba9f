import functools
import random
import time

import numpy as np
import pytest
import torch

from engine.analysis.compare.speedups import loss_gap
from engine.training.events.event_stages import EventStages
from tests.training.helpers import MODES as EVERY_MODE
from tests.training.helpers import VARIANTS, assert_exact, epoch_losses, in_mode, random_graph, trainer_for

GRAPH = random_graph()
MODES = [
    pytest.param("cpu", "off"),
    pytest.param("cuda", "off", marks=pytest.mark.gpu),
    pytest.param("cuda", "on", marks=pytest.mark.gpu),
]
RUNS = [("serial", 0), ("dedup", 0)]
RUNS += [("prefetch", depth) for depth in (0, 1, 8)] + [("lookahead", depth) for depth in (0, 1, 2, 3, 8)]


def rows_after_an_epoch(**options):
    trainer = trainer_for(GRAPH, learning_rate=0, **options)
    trainer.train(trainer.dataset.train, epoch=0)
    return trainer.stages.memory.rows.cpu().clone()


@functools.cache
def serial_losses(model):
    return epoch_losses(GRAPH, model=model, strategy="serial")


@functools.cache
def baseline():
    options = {"strategy": "serial", "kernels": "reference"}
    return epoch_losses(GRAPH, **options), rows_after_an_epoch(**options)


@pytest.mark.parametrize(("device", "replay"), MODES)
@pytest.mark.parametrize("kernels", ["fused", "reference"])
@pytest.mark.parametrize("placement", ["device", "host"])
@pytest.mark.parametrize(("strategy", "depth"), RUNS)
@pytest.mark.pairwise
def test_every_strategy_trains_the_model_that_serial_does(
    device, replay, kernels, placement, strategy, depth
):
    options = {"device": device, "replay": replay, "kernels": kernels, "placement": placement}
    options |= {"strategy": strategy, "depth": depth}
    losses, rows = baseline()
    assert_exact(epoch_losses(GRAPH, **options), losses)
    assert rows.abs().max() > 0.1
    torch.testing.assert_close(rows_after_an_epoch(**options), rows, rtol=0, atol=1e-5)


@pytest.mark.parametrize("mode", EVERY_MODE)
@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "dedup", "kernels": "reference"},
        {"strategy": "prefetch", "placement": "host"},
        {"strategy": "microbatch", "placement": "host"},
        {"strategy": "microbatch", "chunks": 3, "kernels": "reference", "depth": 0},
        {"strategy": "lookahead", "depth": 0},
        {"strategy": "lookahead", "depth": 8, "placement": "host"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
@pytest.mark.parametrize("model", ["tgn", "jodie", "apan"])
@pytest.mark.pairwise
def test_every_model_is_exact(monkeypatch, mode, options, model):
    expected = serial_losses(model)
    assert_exact(epoch_losses(GRAPH, model=model, **options, **in_mode(mode, monkeypatch)), expected)


@pytest.mark.parametrize("mode", EVERY_MODE[1:])
@pytest.mark.parametrize("variant", VARIANTS)
def test_further_hops_pair_history_and_models_without_memory_are_exact(monkeypatch, mode, variant):
    graph, options = random_graph(400, 40, 2, 3), VARIANTS[variant] | {"batch_size": 5, "learning_rate": 1e-4}
    expected = epoch_losses(graph, strategy="serial", kernels="reference", **options)
    assert_exact(
        epoch_losses(graph, depth=3, placement="host", **options, **in_mode(mode, monkeypatch)), expected
    )


def test_the_check_notices_rows_that_are_not_forwarded(monkeypatch):
    expected, _ = baseline()
    monkeypatch.setattr(EventStages, "_relay", lambda *_: None)
    assert loss_gap(expected, epoch_losses(GRAPH, strategy="lookahead"))[1] is False


@pytest.mark.parametrize(("device", "replay"), MODES)
@pytest.mark.parametrize(
    ("strategy", "depth"),
    [
        *((name, 2) for name in ("prefetch", "microbatch", "hierarchical", "stale")),
        *(("lookahead", d) for d in range(9)),
    ],
)
def test_random_delays_in_every_stage_change_no_bit(monkeypatch, device, replay, strategy, depth):
    options = {"device": device, "replay": replay, "strategy": strategy, "depth": depth, "placement": "host"}
    options["chunks"] = 3
    expected = epoch_losses(GRAPH, **options)
    chance = random.Random(depth)
    run, plan = EventStages.run, EventStages.plan

    def late_run(self, stage, batch):
        # Rarely, a delay of several steps, so that the other lanes run as far ahead as they may.
        share = chance.choices([0, 0.05, 1], [80, 17, 3])[0]
        if share and device == "cuda":
            torch.cuda._sleep(int(share * 2e7))
        elif share:
            time.sleep(share * 0.02)
        run(self, stage, batch)

    def late_plan(self, batches):
        time.sleep(chance.choice([0, 0.04]))
        plan(self, batches)

    monkeypatch.setattr(EventStages, "run", late_run)
    monkeypatch.setattr(EventStages, "plan", late_plan)
    np.testing.assert_array_equal(epoch_losses(GRAPH, **options), expected)


@pytest.mark.parametrize(("device", "replay"), MODES)
@pytest.mark.parametrize("kernels", ["fused", "reference"])
def test_a_run_repeats_bit_for_bit_even_when_traced(device, replay, kernels):
    graph = random_graph(events=3000, nodes=40)  # every batch writes most nodes many times
    options = {"device": device, "replay": replay, "kernels": kernels, "batch_size": 200, "threads": 2}
    trainer = trainer_for(graph, **options)
    first = trainer.train(trainer.dataset.train, epoch=0).values
    trainer.restart()
    np.testing.assert_array_equal(trainer.train(trainer.dataset.train, epoch=0, traced=True).values, first)
    np.testing.assert_array_equal(epoch_losses(graph, **options), first)


@pytest.mark.real_graphs
@pytest.mark.parametrize(("device", "replay"), MODES)
def test_the_default_model_is_exact_on_a_real_graph(real_graph, device, replay):
    from engine import train

    options = {"device": device, "replay": replay, "steps": 50, "random_edge_features": 172}
    path = real_graph("wikipedia.csv")
    expected = train(path, strategy="serial", kernels="reference", **options).losses
    assert_exact(train(path, strategy="lookahead", depth=8, placement="host", **options).losses, expected)
