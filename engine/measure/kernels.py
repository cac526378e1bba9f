"""Compares attention schedules on one graph: each is checked first, then traced, then timed in turns."""

import dataclasses
import os
import shlex
import statistics
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch

from engine.analysis.graph.attention_bytes import attention_bytes, bandwidth_share
from engine.analysis.graph.degrees import degree_bins, imbalance, load_curve
from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.load_static import load_static_graph
from engine.graphs.static import StaticGraph
from engine.instrument.machine import describe_machine
from engine.instrument.nvml import Gpu
from engine.kernels.graph_attention.cache import prepare
from engine.kernels.graph_attention.fixed import edge_tensor, prepare_graph
from engine.kernels.graph_attention.survey import survey
from engine.measure.attention_check import EDGE_TENSORS, Check
from engine.measure.attention_inputs import AttentionInputs
from engine.measure.clocks import Clock, clock_for, free_bytes
from engine.measure.schedule_trial import ScheduleTrial, out_of_memory
from engine.profile.kernel_config import DEFAULT_REPEATS, READING_OPTIONS, TOLERANCES, KernelConfig
from engine.profile.kernel_profile import KernelProfile
from engine.profile.redact import redact, redact_options
from engine.profile.schedule_run import BASELINE, ScheduleRun, StaticGraphInfo
from engine.strategies.schedules import SCHEDULES
from engine.training.resolve import resolve, unused_gpu_warnings
from engine.training.threads import compute_threads
from engine.training.torch_defaults import torch_defaults
from engine.util.failures import keep_finished
from engine.util.options import flags
from engine.util.progress import Progress

_PREPARATIONS = 5
_NODE_ELEMENT_BYTES = 100  # inputs, output and gradients, once in float32 and once in float64


@torch_defaults()
def compare_kernels(graph: Any, *, progress: Progress | None = None, **options: Any) -> KernelProfile:
    """Check and time every schedule of `graph_attention` on a graph, with random features.

    The options are those of `dgnn kernels`: `model`, `heads`, `width`, `dtype`, `undirected`, `device`,
    `threads`, `repeats` and `seed`, and the reading options that are not about features.
    An interrupt, or an error during timing, has any rounds that finished as its `profile`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    reading = {name: value for name, value in given.items() if name in READING_OPTIONS}
    asked = KernelConfig.of({name: value for name, value in given.items() if name not in reading})
    hardware = RunConfig(device=asked.device, threads=asked.threads)
    resolved = resolve(hardware)
    repeats = asked.repeats or DEFAULT_REPEATS[torch.device(resolved.device).type]
    config = dataclasses.replace(asked, device=resolved.device, threads=resolved.threads, repeats=repeats)

    report = progress or (lambda fraction, message: None)
    report(0, "Reading the graph")
    loaded = load_static_graph(graph, **reading)
    if loaded.edges == 0:
        raise InputError(f"{loaded.name} has no edges, so attention has nothing to do.")
    warnings = [*map(redact, loaded.warnings), *unused_gpu_warnings(hardware)]
    try:
        with compute_threads(resolved.threads or 1), clock_for(torch.device(config.device)) as clock:
            profile = _measure(loaded, config, clock, report, _command(graph, loaded, given), warnings)
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise InputError(
            f"The features of {loaded.nodes:,} nodes, and their float64 check, do not fit in the memory of "
            f"{config.device}. Use fewer heads, or a smaller width."
        ) from None
    report(1, "Done")
    return profile


def _measure(
    graph: StaticGraph,
    config: KernelConfig,
    clock: Clock,
    report: Progress,
    command: str,
    warnings: list[str],
) -> KernelProfile:
    device = torch.device(config.device)
    needed = graph.nodes * config.heads * config.width * _NODE_ELEMENT_BYTES
    if device.type == "cpu" and needed > free_bytes(device):
        raise MemoryError  # Linux would grant the memory, and then kill the process
    edge_index = graph.edge_index(config.undirected)
    edges, degrees = edge_index.shape[1], np.bincount(edge_index[1], minlength=graph.nodes)
    inputs = AttentionInputs.random(edge_index, graph.nodes, config)
    facts = survey(inputs.features["q"], inputs.features["v"], inputs.edge_index)
    refusals = {**_baseline_refusal(inputs), **facts.refusals}
    trials = [ScheduleTrial(name, refusals.get(name), inputs, clock) for name in SCHEDULES]

    def each_trial(start: float, end: float, doing: str) -> Iterator[ScheduleTrial]:
        running = [trial for trial in trials if trial.run.reason is None]
        for position, trial in enumerate(running):
            report(start + (end - start) * position / len(running), f"{doing}: {trial.run.name}")
            yield trial

    report(0.05, "Running the float64 reference")
    check = Check(inputs, degrees, config.seed)
    for trial in each_trial(0.1, 0.4, "Compiling and checking"):
        trial.check(check, TOLERANCES[config.dtype])
    checked_targets, checked_edges = check.targets, check.edges
    del check  # its float64 tensors are large

    counted_bytes = attention_bytes(graph.nodes, edges, config)
    for trial in each_trial(0.4, 0.5, "Tracing"):
        trial.trace(*counted_bytes)
    report(0.5, "Timing the graph's preparation, and a copy")
    prepare_ms = _prepare_ms(inputs, clock)
    bandwidth = clock.copy_bytes_per_second()
    for trial in each_trial(0.55, 0.6, "Warming up"):
        trial.capture()
    repeats = config.repeats or 1
    rounds, stop = _time_in_turns(trials, repeats, report)
    if stop:
        warnings = [f"The comparison was stopped early. It kept {rounds} of {repeats} repeats.", *warnings]

    runs = [trial.result(rounds) for trial in trials]
    profile = KernelProfile(
        graph=StaticGraphInfo(graph.name, graph.fingerprint, graph.nodes, edges, int(degrees.max())),
        config=dataclasses.replace(config, repeats=rounds),
        schedules=runs,
        degrees=degree_bins(degrees),
        chosen=facts.chosen,
        chosen_reason=facts.reason,
        prepare_ms=prepare_ms,
        forward_bytes=counted_bytes[0],
        backward_bytes=counted_bytes[1],
        copy_bytes_per_second=bandwidth,
        checked_targets=checked_targets,
        checked_edges=checked_edges,
        machine=describe_machine(torch.cuda.get_device_name(device) if device.type == "cuda" else None),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=command,
        warnings=[*warnings, *_warnings(runs, config)],
    )
    _compare(profile, facts.loads)
    if stop:
        keep_finished(stop, profile)
        raise stop
    return profile


def _time_in_turns(
    trials: Sequence[ScheduleTrial], repeats: int, report: Progress
) -> tuple[int, BaseException | None]:
    """The rounds that finished, at least one, and what stopped the rest."""
    for done in range(repeats):
        try:
            report(0.6 + 0.4 * done / repeats, f"Timing, round {done + 1} of {repeats}")
            for trial in trials:
                if trial.run.reason is None:
                    trial.time()
        except BaseException as error:
            if not done:
                raise
            return done, error
    return repeats, None


def _baseline_refusal(inputs: AttentionInputs) -> dict[str, str]:
    """A GPU says when it runs out of memory. On a CPU the process would be killed, so it is foreseen."""
    needed = EDGE_TENSORS * inputs.edge_index.shape[1] * inputs.upstream[0].numel() * 4
    free = free_bytes(inputs.device)
    if inputs.device.type == "cuda" or needed <= free:
        return {}
    sizes = f"about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free"
    return {BASELINE: f"Its tensors with a row for each edge need {sizes}."}


def _prepare_ms(inputs: AttentionInputs, clock: Clock) -> float | None:
    """A first survey prepares what the schedules need, and a second finds it. `None` if noise hides that."""

    def extra_ms() -> float:
        q, v, fresh = inputs.features["q"], inputs.features["v"], edge_tensor(prepare_graph(inputs.graph))

        def prepare_both_ways() -> object:
            return survey(q, v, fresh), prepare(
                fresh, len(v), len(q), self_loops=False, training=True
            ).by_source

        first, second = (clock.wall_ms(prepare_both_ways) for _ in range(2))
        return first - second

    extra = statistics.median(extra_ms() for _ in range(_PREPARATIONS))
    return extra if extra > 0 else None


def _compare(profile: KernelProfile, loads: Mapping[str, np.ndarray]) -> None:
    """Add the figures that need more than one schedule's passes."""
    baseline_ms = next(run.train_ms for run in profile.schedules if run.name == BASELINE)
    for run in profile.schedules:
        if run.train_ms is None:
            continue
        run.speedup = None if baseline_ms is None else baseline_ms / run.train_ms
        run.bandwidth_share = bandwidth_share(profile, run)
        if run.name in loads:
            run.imbalance, run.loads = imbalance(loads[run.name]), load_curve(loads[run.name])


def _warnings(runs: Sequence[ScheduleRun], config: KernelConfig) -> Iterator[str]:
    for run in runs:
        if run.correct is False:
            limit = f"{TOLERANCES[config.dtype]:.0e} is allowed in {config.dtype}"
            yield f"{run.name} failed its check: its error is {run.error:.1e}, and {limit}."
    if config.device != "cpu" and Gpu(str(torch.cuda.get_device_properties(config.device).uuid)).contended():
        yield "Another process was using the GPU, so the timings are contended."


def _command(source: Any, graph: StaticGraph, options: Mapping[str, Any]) -> str:
    """The command that repeats a comparison. Files go by their names, since profiles are passed around."""
    name = Path(source).name if isinstance(source, str | os.PathLike) else graph.name
    return shlex.join(["dgnn", "kernels", name, *flags(redact_options(options))])
