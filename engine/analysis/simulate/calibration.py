"""Finds the costs with which the simulator reproduces a measured pass."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Protocol

import numpy as np
import pandas as pd

from engine.analysis.simulate.pass_model import Costs, branched_launch_ms, branching, simulate_pass
from engine.config import RunConfig
from engine.profile.run import Traffic
from engine.strategies.planning import compute_threads_of, planners
from engine.strategies.strategy import CHUNKED, DISK, MEMORY_STAGES, Strategy, parse_chunk

MAX_STEPS = 256
"""A longer pass is simulated for so many steps."""
OVER_THE_LINK = ("fetch", "read", "write")
COLLECTIVES = ("read", "relay", "write", "sync")
_ROUNDS = 3
_HOST_SPREAD = (0.5, 2.0)  # beyond this, the host alone does not explain why two passes differ


class Measured(Protocol):
    """What the simulator needs of a run, or of a probe."""

    config: RunConfig
    definition: Strategy
    steps: int
    ms_per_step: float
    traced_seconds: float | None
    spans: pd.DataFrame
    traffic: Traffic


def is_whole(run: Measured) -> bool:
    """Whether every stage that always runs was traced in every step."""
    covered = run.spans.drop_duplicates(["stage", "batch"]).groupby("stage")["batches"].sum()
    # A user's model may have no memory, which only its spans tell.
    idle = ("relay", "sync", *(() if covered.index.isin(MEMORY_STAGES).any() else MEMORY_STAGES))
    needed = [stage for stage in run.definition.lanes if stage not in idle]
    return bool(run.traced_seconds) and all(covered.get(stage) == run.steps for stage in needed)


def by_stage(run: Measured, column: str) -> dict[str, float]:
    """The mean worker's rows or bytes in a step."""
    return (run.spans.groupby("stage")[column].sum() / run.steps / run.config.workers).to_dict()


def sent_bytes(run: Measured) -> dict[str, float]:
    """What one worker sent in each stage of a step. Rows are shared out as the stages handle them."""
    moved, workers, rows = by_stage(run, "bytes"), run.config.workers, COLLECTIVES[:-1]
    crossed = (run.traffic.row_bytes_sent + run.traffic.padding_bytes) / run.steps / workers
    share = crossed / (sum(moved.get(stage, 0) for stage in rows) or 1)
    return {stage: share * moved.get(stage, 0) for stage in rows} | {
        "sync": ring_bytes(moved.get("sync", 0), workers)
    }


def ring_bytes(gradients: float, workers: int) -> float:
    return 2 * (1 - 1 / workers) * gradients


def link_bytes_per_ms(run: Measured) -> float | None:
    """Between workers, as `sync` shows it, since that stage only sends."""
    sent = sent_bytes(run)["sync"]
    return sent / _stage_ms(run)["sync"] if sent else None


def calibrate(run: Measured, machine_cores: int) -> Costs:
    """A stage that shared something ran slower than it would alone, so each is adjusted until it fits."""
    wanted, costs = _stage_ms(run), _as_measured(run, machine_cores)
    steps, chunks = min(run.steps, MAX_STEPS), run.config.chunks or 1
    buffer_batches = costs.measured_buffer_batches
    for _ in range(_ROUNDS if branching(run.definition) > 1 else 0):
        found: Counter[str] = Counter()
        for task, start, end in simulate_pass(costs, run.definition, steps, buffer_batches, chunks).tasks:
            found.update({parse_chunk(task.stage)[0]: (end - start) / steps})
        costs = scale(costs, {stage: min(1, wanted[stage] / ms) for stage, ms in found.items() if ms})

    def pass_ms(costs: Costs) -> float:
        return simulate_pass(costs, run.definition, steps, buffer_batches, chunks).ms

    # The traced pass was a single one, and slower for its tracing. The timed ones set the scale.
    timed = run.ms_per_step * steps
    if costs.mode == "replay":
        # A replayed kernel takes as long in every pass, so what else differs between them is the host's.
        costs = _without_stamps(costs, chunks if run.definition.chunked else 1)
        whole, on_device = pass_ms(costs), pass_ms(_scale_host(costs, 0))
        costs = _scale_host(costs, float(np.clip((timed - on_device) / (whole - on_device), *_HOST_SPREAD)))
    factor = timed / pass_ms(costs)
    fixed = {name: getattr(costs, name) * factor for name in ("gap", "launch", "overhead")}
    return dataclasses.replace(scale(costs, dict.fromkeys(costs.local, factor)), **fixed)


def _without_stamps(costs: Costs, chunks: int) -> Costs:
    """A span holds one of the two kernels that stamp it, and the gap after it is the other."""
    factors = {}
    for stage in costs.local.keys() - {"plan"}:
        stamps = costs.gap * (chunks if stage in CHUNKED else 1)
        factors[stage] = max(0.0, 1 - stamps / ((costs.local[stage] + costs.on_link.get(stage, 0)) or 1))
    return dataclasses.replace(scale(costs, factors), gap=0.0)


def _scale_host(costs: Costs, factor: float) -> Costs:
    costs = scale(costs, {"plan": factor})
    return dataclasses.replace(costs, launch=costs.launch * factor, overhead=costs.overhead * factor)


def scale(costs: Costs, factors: Mapping[str, float]) -> Costs:
    local, on_link = (
        {stage: ms * factors.get(stage, 1) for stage, ms in times.items()}
        for times in (costs.local, costs.on_link)
    )
    return dataclasses.replace(costs, local=local, on_link=on_link)


def cores_each(config: RunConfig, machine_cores: int) -> float:
    """Side lanes may use whatever cores the machine has beyond a worker's threads."""
    if config.device != "cpu":
        return 1
    return max(config.threads or 1, machine_cores / config.workers)


def _stage_ms(run: Measured) -> dict[str, float]:
    """Workers wait for the slowest at each collective. So the last to arrive shows what it really costs."""
    spans = run.spans
    lengths = (spans["end_ns"] - spans["start_ns"]) / 1e6
    stages = spans["stage"].replace(DISK, "plan")  # they are one task
    each = lengths.groupby([stages, spans["batch"], spans["worker"]]).sum().groupby(level=[0, 1])
    least, most = (part.groupby(level=0).sum() / run.steps for part in (each.min(), each.max()))
    return {stage: float((least if stage in COLLECTIVES else most)[stage]) for stage in most.index}


def _as_measured(run: Measured, machine_cores: int) -> Costs:
    config, local = run.config, _stage_ms(run)
    on_gpu, replay = config.device != "cpu", config.replay == "on"
    on_link = {}
    if speed := link_bytes_per_ms(run):
        sent = sent_bytes(run)
        on_link = {stage: min(local[stage], sent[stage] / speed) for stage in sent if stage in local}
    elif replay and config.placement == "host" and not config.on_snapshots:
        on_link = {stage: local[stage] for stage in OVER_THE_LINK if stage in local}

    first = run.spans[run.spans["worker"] == 0].sort_values("start_ns")
    planning = first["stage"].isin(("plan", DISK))
    plans, staged = first[planning].drop_duplicates("batch", keep="last"), first[~planning]
    computing = staged[staged["lane"] == run.definition.lanes["update"]]
    gaps = computing["start_ns"].to_numpy()[1:] - computing["end_ns"].to_numpy()[:-1]
    launch = (staged["start_ns"].iloc[0] - plans["end_ns"].iloc[0]) / 1e6 if replay else 0.0
    overhead = 1e3 * (run.traced_seconds or 0) - run.spans["end_ns"].max() / 1e6
    return Costs(
        mode="replay" if replay else "eager" if on_gpu else "cpu",
        local={stage: ms - on_link.get(stage, 0) for stage, ms in local.items()},
        on_link=on_link,
        link_takes_a_core=not on_gpu,
        gap=max(0.0, float(np.median(gaps)) / 1e6),
        launch=max(0.0, launch - branched_launch_ms(run.definition)),
        overhead=max(0.0, overhead) / branching(run.definition),
        measured_buffer_batches=int(plans["batches"].max()),
        planners=planners(config.threads or 1, on_gpu),
        threads=compute_threads_of(config.threads or 1, on_gpu),
        cores=cores_each(config, machine_cores),
    )
