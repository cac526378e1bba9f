"""What the tests' workers run. Starting workers is slow, so one job makes many runs."""

import functools
import json
import os
import random
import signal
import time

import numpy as np
import pytest

from engine.config import RunConfig
from engine.distributed.launch import launch
from engine.distributed.membership import process_group_for, takes_part
from engine.distributed.rank import current_rank, is_main_rank
from engine.distributed.world import join
from engine.errors import InputError
from engine.models.jodie import JODIE
from engine.plan import partition
from engine.training import auto_placement
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.events.event_stages import EventStages
from engine.training.resolve import resolve
from engine.training.train import train
from tests.training.rehearsal import rehearse_replay


class FailingOnWorker1(JODIE):
    def embed(self, roots):
        if current_rank().rank == 1:
            raise ValueError("planted")
        return super().embed(roots)


class DrawnByRank(JODIE):
    """As if from an unseeded generator. Worker 0 draws what a lone process does."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.cell.bias.data += current_rank().rank if current_rank() else 0


def once(job):
    """As `functools.cache`, but a failure is kept too, or every test would start the job again."""

    @functools.cache
    def attempt(*arguments):
        try:
            return job(*arguments), None
        except Exception as error:
            return None, error

    def kept(*arguments):
        result, error = attempt(*arguments)
        if error:
            raise error
        return result

    return kept


def in_workers(task, workers, graph, **options):
    with launch(task, workers, [graph], options, lambda *_: None) as result:
        return json.loads(result.read_text())


def count_bytes_sent(group):
    sent, plain = [], getattr(group, "all_to_all", None)

    def counting(stage, out, expected, rows, counts):
        sent.append(4 * rows.shape[1] * (sum(counts) - counts[group.rank]))
        plain(stage, out, expected, rows, counts)

    group.all_to_all = counting
    return sent


def outcome(dataset, options):
    """An epoch's losses and traffic, the memory that it leaves, and the validation logits."""
    trainer = build_trainer(dataset, RunConfig(**options))
    sent = count_bytes_sent(trainer.group)
    trained, stages = trainer.train(dataset.train, epoch=0), trainer.stages
    sent = int(np.sum(trainer.group.all_gather(np.array(sum(sent)))))
    rows = stages.memory.rows.cpu().numpy().copy()
    rows, shards = rows.reshape(-1, stages._layout.units * rows.shape[1]), None
    last_shares = [int(stages.plan_buffers[len(trained.batches) - 1].seeds.weight.count_nonzero())]
    if trainer.config.distributed:
        held = trainer.group.all_gather(rows)
        rows = np.stack([held[worker][local] for worker, local in zip(*stages.memory.owners, strict=True)])
        shards = np.bincount(stages.memory.owners.worker[: dataset.graph.nodes]).tolist()
        assert [len(shard) for shard in held] == np.bincount(stages.memory.owners.worker).tolist()
        last_shares = np.concatenate(trainer.group.all_gather(np.array(last_shares))).tolist()
    validated = trainer.evaluate(dataset.validation)
    return {
        "replay": trainer.config.replay,
        "sent": sent,
        "ap": dataset.task.score(validated.batches).ap,
        "losses": trained.values.tolist(),
        "rows": rows.tolist(),
        "last_shares": last_shares,
        "mean_gradient": stages.learned_state()["mean.scorer.score.weight"].flatten().tolist(),
        "logits": validated.values.tolist(),
        "traffic": vars(trained.traffic),
        "shards": shards,
    }


def resumed_runs(graph, options, folder):
    """For each strategy that leaves something pending, the losses with a pause and without."""
    found = {}
    for name in ("lookahead", "stale", "hierarchical"):
        run = options | {"strategy": name, "model": "jodie", "replay": "auto"}
        with pytest.MonkeyPatch.context() as patch:
            if name == "stale":  # as if another version had shared out the nodes
                patch.setattr(partition, "balanced", lambda demand: partition.by_range(*demand.shape))
            train(graph, checkpoint=folder / name, steps=5, **run)
        resumed = train(graph, checkpoint=folder / name, resume=True, steps=9, **run)
        found[name] = resumed.losses, train(graph, steps=9, **run).losses
    return found


def join_as_asked(job):
    """NCCL refuses two ranks on one GPU, unless it takes them for machines of their own."""
    if job.get("share_a_gpu"):
        own = {"NCCL_HOSTID": f"host{current_rank().rank}", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
        os.environ.update(own, NCCL_IB_DISABLE="1")
    if job.get("rehearse"):
        rehearse_replay(pytest.MonkeyPatch())
    return join(300)


def delay_at_random(owner, method, is_on):
    plain, chance = getattr(owner, method), random.Random(f"{method} {current_rank().rank}")

    def late(*arguments, **named):
        if is_on() and chance.random() < (0.03 if method == "run" else 0.2):
            time.sleep(0.03)
        return plain(*arguments, **named)

    setattr(owner, method, late)


def many_runs(graphs, job, _progress, out):
    dataset, world, outcomes, delays = Dataset(graphs[0]), join_as_asked(job), {}, [False]
    for method in ("run", "plan", "load"):  # under replay, only the last two are called for every buffer
        delay_at_random(EventStages, method, lambda: delays[0])
    for name, options in job["runs"].items():
        delays[0] = name.endswith("delayed")
        world.follow_first(300)
        if takes_part(config := resolve(RunConfig(**options))):
            outcomes[name] = outcome(dataset, options)
        else:
            process_group_for(config)
    outcomes["resumed"] = resumed_runs(graphs[0], options, out.with_name("checkpoints"))
    try:
        build_trainer(dataset, RunConfig(**options | {"seed": current_rank().rank}))
    except InputError as error:
        outcomes["unlike seeds"] = str(error)
    if is_main_rank():
        out.write_text(json.dumps(outcomes))


def as_sharers(graphs, job, _progress, out):
    """What only several workers show: their one copy of features, `auto`'s one choice, and a timeline."""
    world, found = join_as_asked(job), {}
    auto_placement.free_memory = lambda device: 2**40 if world.rank == 0 else 0
    found["auto"] = build_trainer(Dataset(graphs[0]), RunConfig(**job["options"])).config.placement
    trainer = build_trainer(
        Dataset(graphs[0]), RunConfig(**job["options"], placement="host", strategy="hierarchical", chunks=2)
    )
    traced = trainer.train(trainer.dataset.train[:200], 0, traced=True)
    found["spans"], found["waits"] = (frame.to_dict("list") for frame in traced.trace)
    features = trainer.stages._features.edges
    found["features"] = features.tolist()
    trainer.group.barrier()
    if world.rank == 1:
        features[0, 0] = 12345
        features[0, 0].item()
    trainer.group.barrier()
    found["planted"] = features[0, 0].item()
    if is_main_rank():
        out.write_text(json.dumps(found))


def faulty(graphs, job, progress, _out):
    """Worker 1 meets its fault in a stage or a replay, by default of the third batch, and notes the time."""
    run, load = EventStages.run, EventStages.load

    def meet_fault(stage, batch):
        if (current_rank().rank, stage) == (1, job["stage"]) and batch >= job.get("batch", 2):
            with open(job["note"], "w") as note:  # noqa: PTH123
                note.write(str(time.time()))
            if job["fault"] == "raises":
                raise ValueError("planted")
            if job["fault"] == "sticks":
                time.sleep(1000)
            os.kill(os.getpid(), {"dies": signal.SIGKILL, "freezes": signal.SIGSTOP}[job["fault"]])

    join_as_asked(job)
    # Both load their kernels first, so that only the fault can outlast a short timeout.
    train(
        graphs[0],
        **job["options"] | {"steps": 1, "timeout": 300, "checkpoint": None, "checkpoint_every": None},
    )
    EventStages.run = lambda self, stage, batch: meet_fault(stage, batch) or run(self, stage, batch)
    EventStages.load = lambda self, batches, *more, **named: (
        meet_fault("replay", batches.start) or load(self, batches, *more, **named)
    )
    train(graphs[0], progress=progress, **job["options"])


def trained(graphs, job, _progress, out):
    join_as_asked(job)
    losses = [train(graphs[0], **options).losses for options in job["runs"]]
    if is_main_rank():
        out.write_text(json.dumps(losses))
