"""A small profile with invented times, for tests of whatever reads profiles."""

import dataclasses
import math
import statistics

import pandas as pd

from engine.config import RunConfig
from engine.models.specs import SNAPSHOTS
from engine.profile.profile import Profile
from engine.profile.run import (
    COUNTER_COLUMNS,
    COUNTERS,
    SNAPSHOT_COLUMNS,
    SPAN_COLUMNS,
    WAIT_COLUMNS,
    GraphInfo,
    Machine,
    Run,
    Traffic,
    table,
)
from engine.strategies.grid import expand_runs
from engine.strategies.named import named_strategy, strategy_of
from engine.strategies.strategy import parse_chunk
from engine.strategies.unroll import unroll

HOSTILE = '=cmd|"x" \'y\', <a href="http://example.invalid">z</a> ![i](http://example.invalid/i)\n图 🙂 %s\\'
RUNS = (("serial", 0), ("dedup", 0), ("lookahead", 1), ("lookahead", 2))
FIRST_BATCH = 40
WHOLE_BYTES, DIFFERENCE_BYTES, SIGNAL_BYTES = 20_000, 8_000, 1_000
WORKER_LAG_NS = 70_000

_BATCH_SIZE = 200
_BUFFER_BATCHES = 4
_ROW_BYTES = 800
_REQUESTED, _UNIQUE, _WRITTEN = 6600, 1000, 250
_MICROSECONDS = {
    "plan": 150,
    "fetch": 200,
    "read": 300,
    "relay": 20,
    "update": 400,
    "write": 100,
    "embed": 600,
    "backward": 900,
    "sync": 250,
    "step": 120,
}
_NOISE = (1.0, 1.02, 0.98, 1.01, 0.99)


def made_up_profile(*, graph_name="made-up", labels=None, runs=RUNS, steps=8, gpu="Made-up GPU"):
    """`runs` lists (strategy, depth), and `labels` names each. With `gpu=None` it is a CPU profile."""
    graph = GraphInfo(graph_name, "0123456789abcdef", nodes=2000, events=20_000, edge_features=16)
    made = [_run(graph, strategy, depth, steps, gpu) for strategy, depth in runs]
    for run, label in zip(made, labels or [run.label for run in made], strict=True):
        run.label = label
        if run is not made[0]:
            run.speedup = made[0].ms_per_step / run.ms_per_step
            run.speedup_low, run.speedup_high = run.speedup * 0.97, run.speedup * 1.03
            run.losses = [loss + 1e-7 for loss in run.losses]
            run.loss_gap = 1e-7
    return Profile(
        runs=made,
        machine=Machine("Made-up CPU", 8, gpu, "Linux", {"python": "3.11.7", "torch": "2.13.0"}),
        created="2026-01-02T03:04:05+00:00",
        command=f"dgnn compare {graph_name} --steps {steps}",
        warnings=[],
    )


def made_up_snapshot_profile(model="tgcn", *, task="links", cache_slots=64, **options):
    """Steps of 4 snapshots that overlap by 75%; but the third overlaps by 20%, and so goes whole."""
    profile = made_up_profile(**options)
    for run in profile.runs:
        strategy, steps = (
            run.definition.for_stateless(SNAPSHOTS.stateless_lacks),
            range(FIRST_BATCH, FIRST_BATCH + run.steps),
        )
        span, aggregates = 1 if model == "evolvegcn" else 4, model != "dysat"
        requested = [(last - back, last) for last in steps for back in reversed(range(span))]
        sent = [(*pair, 3000, math.nan, "whole", WHOLE_BYTES, WHOLE_BYTES, 0) for pair in requested]
        if strategy.dedup:
            first = requested[0][0]
            ways = {0: (math.nan, "whole", WHOLE_BYTES), 2: (0.2, "whole", WHOLE_BYTES)}
            sent = [
                (
                    *(snapshot, max(snapshot, FIRST_BATCH), 3000),
                    *ways.get(snapshot - first, (0.75, "difference", DIFFERENCE_BYTES)),
                    *(WHOLE_BYTES, aggregates and snapshot - first < cache_slots),
                )
                for snapshot in range(first, steps.stop)
            ]
        signal = SIGNAL_BYTES * (task == "signals")
        run.snapshots = table(SNAPSHOT_COLUMNS, sent)
        run.traffic = Traffic(
            bytes_moved=int(run.snapshots["bytes"].sum()) + signal * (len(sent) + run.steps),
            snapshots_requested=len(requested),
            bytes_requested=(WHOLE_BYTES + signal) * len(requested) + signal * run.steps,
            aggregations_requested=len(requested) * aggregates,
            aggregations=len(sent) * aggregates,
        )
        run.graph = dataclasses.replace(run.graph, edge_features=0, snapshots=64, task=task)
        run.config = dataclasses.replace(run.config, model=model, learning_rate=None)
        run.definition = strategy
        run.spans, run.waits = _timeline(strategy, run.steps, {"update": 900})
    return profile


def made_up_worker_profile(**lists):
    """A CPU run for each combination of `lists`. Every worker has the same spans, later than the last one's.

    A run is as many times faster as it has workers, and an inexact one twice that, for 1.5 points of AP.
    Worker i sends worker j 1,000 (i + 1) + 100 j bytes of rows a step.
    """
    lists = {"strategy": ["serial", "lookahead", "stale"], "depth": 1, "workers": [1, 2], **lists}
    profile = made_up_profile(gpu=None)
    graph, profile.runs = profile.runs[0].graph, []
    for config in expand_runs({**lists, "device": "cpu", "replay": "off", "steps": 8}):
        run, workers = _run(graph, config.strategy, config.depth, config.steps, None), config.workers
        run.definition = strategy_of(config)
        # As resolving and probing would, so that runs differ in more than was asked.
        run.config = dataclasses.replace(
            config,
            threads=8 // workers,
            backend="gloo" if workers > 1 else "auto",
            chunks=config.chunks or (workers + config.depth if run.definition.chunked else None),
        )
        run.label = (
            f"{config.strategy}{f' d={config.depth}' * run.definition.uses_depth}"
            f"{' (inexact)' * (not run.exact)}{f', chunks {config.chunks}' * bool(config.chunks)}"
            f", workers {workers}{f', partition {config.partition}' * (workers > 1)}"
        )
        _spread(run)
        if profile.runs:
            run.speedup = 1.1 * workers * (1 if run.exact else 2)
            run.speedup_low, run.speedup_high = run.speedup * 0.97, run.speedup * 1.03
            run.matches = run.exact and profile.runs[0].exact
        if not run.exact:
            run.ap, run.ap_steps, run.ap_cost = 0.785, 64, 0.015 if profile.runs else None
        profile.runs.append(run)
    profile.runs[0].ap, profile.runs[0].ap_steps = 0.8, 64
    return profile


def _spread(run):
    workers, chunks = range(run.config.workers), run.config.chunks or 1
    spans, waits = _timeline(run.definition.in_chunks(chunks), run.steps, {}, len(workers) > 1, chunks)
    shifts = {"span": len(spans), "worker": 1, "start_ns": WORKER_LAG_NS, "end_ns": WORKER_LAG_NS}
    run.spans = pd.concat(
        [spans.assign(**{name: spans[name] + n * by for name, by in shifts.items()}) for n in workers],
        ignore_index=True,
    )
    run.waits = pd.concat([waits + n * len(spans) for n in workers], ignore_index=True)
    run.traced_seconds = int(run.spans["end_ns"].max()) / 1e9
    if len(workers) > 1:
        hot = 4 if run.config.partition == "range" else 1
        run.traffic = dataclasses.replace(
            run.traffic,
            row_bytes_between=[
                [run.steps * (1000 * (i + 1) + 100 * j) * (i != j) for j in workers] for i in workers
            ],
            bytes_served=[run.steps * 500 * (1 if n else hot) for n in workers],
            gradient_bytes=run.steps * 5000,
            route_bytes=run.steps * 40,
        )


def joined(*profiles):
    """One profile of the runs of several, labelled by model as a comparison would."""
    runs = []
    for profile in profiles:
        runs += [
            dataclasses.replace(run, label=f"{run.label}, {run.config.model}", baseline=len(runs))
            for run in profile.runs
        ]
    return dataclasses.replace(profiles[0], runs=runs)


def _run(graph, name, depth, steps, gpu):
    strategy = named_strategy(name, depth)
    updated = _UNIQUE if strategy.dedup else _REQUESTED
    forwarded = 25 * strategy.forwarded_batches
    rows = {
        "fetch": updated,
        "read": updated - forwarded,
        "relay": forwarded,
        "update": updated,
        "write": _WRITTEN,
    }
    spans, waits = _timeline(strategy, steps, rows)
    traced_seconds = int(spans["end_ns"].max()) / 1e9
    seconds = [traced_seconds / 1.04 * noise for noise in _NOISE]
    return Run(
        label=f"{name}, depth {depth}" if strategy.uses_depth else name,
        graph=graph,
        config=RunConfig(
            strategy=name,
            depth=strategy.depth,
            batch_size=_BATCH_SIZE,
            steps=steps,
            device="cuda:0" if gpu else "cpu",
            replay="on" if gpu else "off",
            threads=8,
        ),
        definition=strategy,
        first_batch=FIRST_BATCH,
        steps=steps,
        events=steps * _BATCH_SIZE,
        seconds=seconds,
        ms_per_step=statistics.mean(seconds) * 1e3 / steps,
        setup_seconds=1.5,
        traced_seconds=traced_seconds,
        losses=[0.4 + 0.3 * math.exp(-step / 10) for step in range(steps)],
        traffic=Traffic(
            rows_requested=_REQUESTED * steps,
            rows_updated=updated * steps,
            rows_read=rows["read"] * steps,
            rows_forwarded=forwarded * steps,
            rows_written=_WRITTEN * steps,
            features_fetched=rows["fetch"] * steps,
            bytes_moved=int(spans["bytes"].sum()),
        ),
        contended=False if gpu else None,
        baseline=0,
        speedup=1.0,
        speedup_low=1.0,
        speedup_high=1.0,
        loss_gap=0.0,
        matches=True,
        spans=spans,
        waits=waits,
        counters=_counters(gpu, 3.0 if gpu else traced_seconds),
    )


def _timeline(strategy, steps, rows, syncs=False, chunks=1):
    """Start each task as soon as its lane is free and all that it waits for has ended."""
    spans, waits, lane_free, done = [], [], {}, {}
    # One worker has no gradients to sum.
    tasks = [task for task in unroll(strategy, steps, _BUFFER_BATCHES) if syncs or task.stage != "sync"]
    for number, task in enumerate(tasks):
        earlier = [done[wait] for wait in task.waits if syncs or wait[0] != "sync"]
        start = max([lane_free.get(task.lane, 0), *(end for _, end in earlier)])
        repeats = 1 if strategy.dedup or task.stage not in ("fetch", "read", "update") else 5
        stage, _ = parse_chunk(task.stage)
        length = _MICROSECONDS[stage] * 1000 * len(task.batches) * repeats
        end = lane_free[task.lane] = start + length // (chunks if stage in ("read", "update") else 1)
        done.update({(task.stage, batch): (number, end) for batch in task.batches})
        count = rows.get(task.stage, 0)
        size = count * _ROW_BYTES if task.stage in ("fetch", "read", "write") else 0
        batches = (FIRST_BATCH + task.batches.start, len(task.batches))
        spans.append((number, stage, *batches, task.lane, 0, start, end, count, size))
        waits += [(number, other) for other, _ in earlier]
    return table(SPAN_COLUMNS, spans), table(WAIT_COLUMNS, waits)


def _counters(gpu, seconds):
    levels = dict(zip(COUNTERS, (80, 900, 250, 1900, 2600, 0, 150, 700), strict=True))
    return table(
        COUNTER_COLUMNS,
        (
            (seconds * i / 10, name, 25.0 * seconds * i if name == "gpu_energy" else level + i % 3)
            for i in range(1, 11)
            for name, level in levels.items()
            if gpu or not name.startswith("gpu")
        ),
    )
