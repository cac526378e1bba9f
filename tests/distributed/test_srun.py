"""Workers that are told only torch's four variables, as by a Slurm script."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import engine
from engine.config import RunConfig
from engine.distributed.rank import current_rank
from engine.training.resolve import resolve
from tests.support import dgnn
from tests.training.helpers import assert_exact


def variables(rank, size, port=0):
    return {"RANK": str(rank), "WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}


def become(monkeypatch, rank, size):
    for name, value in variables(rank, size).items():
        monkeypatch.setenv(name, value)


def test_they_train_one_model_together():
    options = {"dim": 8, "steps": 50, "batch_size": 50, "device": "cpu", "threads": 1}
    given = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    alone = engine.train("hubs", **options)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def task(rank):
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        return dgnn("train", "hubs", *given, "--json", env=os.environ | loopback | variables(rank, 2, port))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(task, range(2))
    assert (first.returncode, second.returncode, second.stdout) == (0, 0, ""), first.stderr + second.stderr
    result = json.loads(first.stdout)
    assert result["config"]["workers"] == 2 and result["row_bytes_sent"] > 0
    assert_exact(result["losses"], alone.losses)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([("a", "01", "xy"), ("b", "01", "zw")] * 2, ("cuda:1", "nccl", 1)),
        ([("a", "01", "x"), ("a", "23", "y"), ("a", "45", "z"), ("a", "67", "w")], ("cuda:0", "nccl", 2)),
        ([("a", "01", "x"), ("a", "23", "x"), ("a", "45", "x"), ("a", "67", "x")], ("cuda:0", "gloo", 2)),
    ],
    ids=["dealt to two machines in turn", "cores and a GPU each", "one GPU for all"],
)
def test_the_last_of_four_takes_its_share_of_its_machine(monkeypatch, tasks, expected):
    everyone = [{"host": host, "cores": list(cores), "gpus": list(gpus)} for host, cores, gpus in tasks]
    become(monkeypatch, 3, 4)
    world = SimpleNamespace(introductions=lambda own: everyone)
    monkeypatch.setattr("engine.distributed.neighbours.join", lambda timeout: world)
    monkeypatch.setattr("engine.distributed.neighbours._resources", lambda: everyone[3])
    monkeypatch.setattr("engine.training.resolve._device", lambda name: "cuda:0")
    monkeypatch.setattr("engine.training.resolve.usable_cores", lambda: 2)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    monkeypatch.setattr("torch.cuda.device_count", lambda: len(everyone[3]["gpus"]))
    config = resolve(RunConfig(workers=4, kernels="reference"))
    assert (config.device, config.backend, config.threads) == expected


def test_a_job_of_one_task_may_start_its_own_workers(monkeypatch):
    become(monkeypatch, 0, 1)
    assert current_rank() is None


@pytest.mark.parametrize(("rank", "cause"), [("", "RANK is ''"), (2, "RANK is 2, but WORLD_SIZE is 2")])
def test_a_rank_that_makes_no_sense_does_not_train_alone(monkeypatch, rank, cause):
    become(monkeypatch, rank, 2)
    with pytest.raises(engine.SetupError, match=cause):
        engine.train("hubs", steps=1)
