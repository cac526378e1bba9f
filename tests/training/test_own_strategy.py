import contextlib
import dataclasses
import random
import time

import numpy as np
import pytest
import torch

import engine
from engine.config import RunConfig
from engine.errors import InputError
from engine.strategies.named import STRATEGIES, strategy_of
from engine.strategies.strategy import Edge
from engine.training.events.event_stages import EventStages
from tests.support import ROOT
from tests.training.helpers import MODES, SMALL, epoch_losses, in_mode, random_graph

GRAPH = random_graph(events=800, nodes=40)


def test_the_example_runs_is_found_exact_and_is_stored_in_the_profile(tmp_path):
    example = ROOT / "examples" / "early_write.toml"
    options = {**SMALL, "steps": 8, "repeats": 2}
    engine.compare(GRAPH, strategy=["serial", example], **options).save(tmp_path / "p.dgnn")
    profile = engine.load_profile(tmp_path / "p.dgnn")
    run = profile.runs[1]
    assert (run.label, run.strategy, run.exact, run.matches) == ("early-write d=2", "early-write", True, True)
    assert set(run.spans.loc[run.spans["lane"] == "rows", "stage"]) == {"read", "write"}
    assert "--strategy=serial,early_write.toml" in profile.command
    assert strategy_of(run.config) == run.definition
    assert engine.predict(profile, run=1).ms_per_step == pytest.approx(run.ms_per_step)


def accepted_mutants(count):
    """Built-in strategies with stages moved, and edges dropped, loosened or added, that pass the check."""
    chance, found = random.Random(0), []
    while len(found) < count:
        parent = STRATEGIES[chance.choice(["prefetch", "microbatch", "lookahead"])]
        lanes, edges = dict(parent.lanes), list(parent.edges)
        for stage in chance.sample(sorted(lanes.keys() & {"fetch", "read", "relay", "write", "sync"}), 2):
            lanes[stage] = chance.choice(["compute", "left", "right"])
        for _ in range(3):
            edge = edges.pop(chance.randrange(len(edges)))
            edges += [edge._replace(back=edge.back + 1)] * chance.randrange(2)
        edges.append(Edge(*chance.sample(list(lanes), 2), 1, chance.random() < 0.5))
        mutant = dataclasses.replace(parent, name="mutant", lanes=lanes, edges=edges).at_depth(2)
        with contextlib.suppress(InputError):
            found += [mutant] * strategy_of(RunConfig(strategy=mutant)).exact
    return found


@pytest.mark.parametrize("mode", MODES)
def test_any_strategy_that_is_accepted_trains_the_same_model_under_random_delays(monkeypatch, mode):
    options = {"placement": "host", **in_mode(mode, monkeypatch)}
    expected = epoch_losses(GRAPH, strategy="dedup", **options)
    chance, run = random.Random(1), EventStages.run

    def late_run(self, stage, batch):
        if mode != "rehearsed" and chance.random() < 0.04:
            time.sleep(0.01) if mode == "cpu" else torch.cuda._sleep(10**7)
        run(self, stage, batch)

    monkeypatch.setattr(EventStages, "run", late_run)
    for mutant in accepted_mutants(12):
        losses = epoch_losses(GRAPH, strategy=mutant, chunks=2, **options)
        np.testing.assert_allclose(losses, expected, rtol=0, atol=1e-5, err_msg=mutant.to_toml())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_auto_settles_on_an_exact_strategy_whose_configuration_repeats_the_run(device):
    options = {**SMALL, "device": device, "steps": 20}
    result = engine.train(GRAPH, strategy="auto", **options)
    assert result.config.strategy in ("dedup", "prefetch", "lookahead")
    assert engine.train(GRAPH, **vars(result.config)).losses == result.losses
    serial, auto = engine.compare(
        GRAPH, strategy=["serial", "auto"], repeats=2, counters="off", **options
    ).runs
    assert auto.label.startswith(f"auto: {auto.strategy}") and auto.matches and serial.label == "serial"
