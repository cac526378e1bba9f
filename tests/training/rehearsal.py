"""Replay without a GPU: the same padded plans and cache of graphs, with each task run at once."""

from engine.pipeline.replay import GRAPH_BACKENDS
from engine.training.segments import Segment


class Rehearsal:
    def __init__(self, _strategy, _device):
        pass

    def wait(self):
        pass

    def capture(self, work, tasks, _stamps):
        tasks = [(task.stage, task.batches.start) for task in tasks if task.stage in work.stages]
        if isinstance(work, Segment):  # a real graph holds only what ran while it was captured
            work, tasks = work._whole, [task for task in tasks if work.does(*task)]
        shapes = [work.plan_buffers.shape(batch) for _, batch in tasks]

        def replay():
            seen = [work.plan_buffers.shape(batch) for _, batch in tasks]
            assert seen == shapes, "a real graph would run with its old shapes"
            for task in tasks:
                work.run(*task)

        return replay


def rehearse_replay(monkeypatch):
    """From now on, a CPU can replay, and does by default."""
    monkeypatch.setitem(GRAPH_BACKENDS, "cpu", Rehearsal)
