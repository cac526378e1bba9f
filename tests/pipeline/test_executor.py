import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from engine.pipeline.executor import Executor, Pass
from engine.strategies.named import named_strategy
from engine.strategies.strategy import STAGES
from engine.training.events.event_stages import EventStages
from engine.training.threads import compute_threads
from tests.support import DEVICES
from tests.training.helpers import epoch_losses, random_graph


class Scripted:
    stages = STAGES.keys()

    def __init__(self, action):
        self.run = action

    def plan(self, batches):
        self.run("plan", batches.start)


def run(action, strategy="lookahead", depth=2):
    executor = Executor(named_strategy(strategy, depth), torch.device("cpu"), buffer_batches=4)
    executor.run(Pass(work=Scripted(action), batches=12, replay=False))


def test_lanes_really_run_at_once():
    """Each of these stages ends only when all five have begun."""
    together = {("backward", 5), ("write", 5), ("read", 7), ("fetch", 7), ("plan", 8)}
    meeting = threading.Barrier(5, timeout=20)
    met = []

    def action(stage, batch):
        if (stage, batch) in together:
            met.append(meeting.wait())

    run(action)
    assert sorted(met) == [0, 1, 2, 3, 4]


@pytest.mark.skipif(sys.platform != "linux", reason="Only GNU's OpenMP suffers from a second team.")
def test_side_lanes_start_no_threads_and_leave_others_theirs():
    counts = {}

    def action(stage, batch):
        if (stage, batch) == ("read", 0):
            counts["lane"] = set(
                re.findall(r"get_(?:max|num)_threads\(\) : (\d+)", torch.__config__.parallel_info())
            )
            with ThreadPoolExecutor(1) as other:
                counts["later thread"] = other.submit(torch.get_num_threads).result()

    with compute_threads(2):
        run(action, depth=0)
    assert counts == {"lane": {"1"}, "later thread": 2}  # a lane has torch's, OpenMP's and MKL's


@pytest.mark.parametrize("failing", STAGES)
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failing_stage_stops_every_lane(failing, error):
    done = []

    def action(stage, batch):
        if (stage, batch) == (failing, 4):
            raise error("planted")
        done.append((stage, batch))

    with pytest.raises(error, match="planted"):
        run(action)
    assert ("step", 11) not in done
    assert not [
        thread for thread in threading.enumerate() if thread.name[5:] in ("plan", "fetch", "read", "write")
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_training_works_again_after_a_stage_has_failed(monkeypatch, device):
    graph = random_graph(300)
    expected, real = epoch_losses(graph, device=device), EventStages.run

    def failing(self, stage, batch):
        if (stage, batch) == ("embed", 3):  # on a GPU, in the middle of a capture
            raise ValueError("planted")
        real(self, stage, batch)

    with monkeypatch.context() as patch:
        patch.setattr(EventStages, "run", failing)
        with pytest.raises(ValueError, match="planted"):
            epoch_losses(graph, device=device)
    assert (epoch_losses(graph, device=device) == expected).all()
