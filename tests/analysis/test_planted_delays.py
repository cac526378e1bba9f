"""Real training on the CPU, with one stage slowed in turn."""

import dataclasses
import time

import pytest

import engine
from engine.analysis.timeline.explain import explain_run
from engine.config import RunConfig
from engine.training.build import build_trainer
from engine.training.datasets import Datasets
from engine.training.resolve import resolve
from engine.training.stages import Stages
from tests.profiles import made_up_profile

STEPS, BATCH_SIZE = 4, 10


@pytest.mark.parametrize("strategy", ["serial", "lookahead"])
def test_the_verdict_names_the_stage_that_was_slowed(strategy, monkeypatch):
    config = resolve(
        RunConfig(strategy=strategy, depth=1, batch_size=BATCH_SIZE, dim=4, device="cpu", threads=1)
    )
    trainer = build_trainer(Datasets(engine.generate_graph(nodes=40, events=400))[config], config)
    (template,) = made_up_profile(runs=[(strategy, 1)], steps=STEPS, gpu=None).runs

    def traced():
        result = trainer.train(range(STEPS * BATCH_SIZE), epoch=0, traced=True)
        spans, waits = result.trace
        return dataclasses.replace(template, spans=spans, waits=waits, traced_seconds=result.seconds)

    traced()  # the first pass is slow
    run_stage, plan, begin = Stages.run, Stages.plan, Stages.begin
    # By this machine's own pace, so that a busy one does not drown the delay.
    pause = max(0.025, 2 * traced().traced_seconds / STEPS)

    def slowed_stage(self, stage, batch):
        time.sleep(pause * (stage == slowed))
        if stage != "sync":  # one worker has no gradients to sum
            run_stage(self, stage, batch)

    def slowed_plan(self, batches):
        time.sleep(pause * len(batches) * (slowed == "plan"))
        plan(self, batches)

    def begin_with_slowed(self, *arguments):
        begin(self, *arguments)
        self.stages |= {slowed}  # one worker would skip sync

    monkeypatch.setattr(Stages, "begin", begin_with_slowed)
    monkeypatch.setattr(Stages, "run", slowed_stage)
    monkeypatch.setattr(Stages, "plan", slowed_plan)
    for slowed in trainer.strategy.lanes:
        run = traced()
        found, wall = explain_run(run, made_up_profile()), pytest.approx(run.traced_seconds * 1e3, rel=0.01)
        assert found.bound == slowed
        assert sum(found.critical_path.values()) == wall
        assert all(found.busy[lane] + sum(idle.values()) == wall for lane, idle in found.idle.items())
