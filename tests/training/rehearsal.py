"""Replay without a GPU: the same padded plans and cache of graphs, with each task run at once."""

import dataclasses

from engine.pipeline.executor import Executor
from engine.pipeline.replay import Replayer
from engine.training import trainer
from engine.training.events.segments import Segment


class RehearsingReplayer(Replayer):
    def __init__(self, strategy, _device, buffer_batches):
        self._strategy, self._buffer_batches = strategy, buffer_batches
        self._graphs, self.capture_seconds = {}, 0.0

    def _wait_for_device(self):
        pass

    def _capture(self, work, tasks, traced):
        return _Graph(work, tasks)


class _Graph:
    def __init__(self, work, tasks):
        self._work, self._tasks = work, [task for task in tasks if task.stage in work.stages]
        if isinstance(work, Segment):  # a real graph holds only what ran while it was captured
            self._work = work._whole
            self._tasks = [task for task in self._tasks if work.does(task.stage, task.batches.start)]
        self._shapes = self._seen_shapes()

    def _seen_shapes(self):
        return [self._work.plan_buffers.shape(task.batches.start) for task in self._tasks]

    def replay(self):
        assert self._seen_shapes() == self._shapes, "a real graph would run with its old shapes"
        for task in self._tasks:
            self._work.run(task.stage, task.batches.start)


def rehearse_replay(monkeypatch):
    """From now on, every CPU trainer replays."""
    resolve, build = trainer.resolve, Executor.__init__

    def with_replayer(self, *arguments):
        build(self, *arguments)
        self._replayer = RehearsingReplayer(*arguments)

    def replaying(config):
        return dataclasses.replace(resolve(dataclasses.replace(config, replay="off")), replay="on")

    monkeypatch.setattr(trainer, "resolve", replaying)
    monkeypatch.setattr(Executor, "__init__", with_replayer)
