"""A measured run's costs under other workers or another link, and what has to be assumed for that."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from engine.analysis.simulate.calibration import (
    OVER_THE_LINK,
    by_stage,
    calibrate,
    cores_each,
    link_bytes_per_ms,
    ring_bytes,
    sent_bytes,
)
from engine.analysis.simulate.changes import Changes
from engine.analysis.simulate.links import LINKS, NCCL_START_MICROSECONDS, USUAL_LINKS, Link, count_hops
from engine.analysis.simulate.pass_model import Costs
from engine.analysis.simulate.resizing import resize, rows_with_other_dedup, stage_ratios
from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.datasets.samples import samples
from engine.graphs.load import read_source, require_events
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.strategies.named import strategy_of
from engine.util.words import pluralise

if TYPE_CHECKING:
    from engine.analysis.simulate.shares import ShareCounter


def why_no_link(run: Run, workers: int) -> str | None:
    on_gpu = run.config.device != "cpu"
    if workers > 1 or (on_gpu and run.config.placement == "host" and not run.config.on_snapshots):
        return None
    return "This run uses no link: it has one worker, and moves no data from the CPU to a GPU."


def why_no_workers(run: Run) -> str | None:
    if "workers" not in run.config.spec.options:
        return "A snapshot model trains on one worker."
    if not by_stage(run, "bytes").get("step"):
        return "This run did not record the size of its gradients, which workers exchange. Measure it again."
    return None


class Scenario:
    def __init__(self, base: Run, profile: Profile, asked: Changes, graph: Any) -> None:
        self._base, self._asked, self._graph, self._cores = base, asked, graph, profile.machine.cores
        self._measured = calibrate(base, self._cores)
        self.assumptions: list[str] = []

    def costs(self, config: RunConfig) -> Costs:
        base, asked, costs = self._base, self._asked, self._measured
        relinked = any(given is not None for given in (asked.link, asked.bandwidth, asked.latency))
        if asked.link and config.workers == 1:
            raise InputError("--link names what joins several workers. Add --workers, or leave it out.")
        if relinked and (reason := why_no_link(base, config.workers)):
            raise InputError(f"{reason} Leave --bandwidth and --latency out.")
        moved, strategy = by_stage(base, "bytes"), strategy_of(config)
        if strategy.dedup != base.definition.dedup:
            self.assumptions.append(
                f"{strategy.name} {'drops' if strategy.dedup else 'keeps'} repeated reads of a node, and no "
                f"measured run does. So the stage times of {base.label} are scaled by the number of reads. "
                "That is rough: measure both serial and dedup for a closer figure."
            )
        if config.workers != base.config.workers:
            if reason := why_no_workers(base):
                raise InputError(reason)
            return self._between_workers(*self._shared_out(config, moved), config.workers)
        sent = sent_bytes(base)
        if strategy.dedup != base.definition.dedup:
            ratios = stage_ratios(costs, base.config, rows_with_other_dedup(base), events=1.0)
            costs, moved = resize(costs, ratios), {stage: moved[stage] * ratios[stage] for stage in moved}
            sent = {stage: size * ratios[stage] for stage, size in sent.items()}
        if not relinked:
            return costs
        if config.workers > 1:
            return self._between_workers(costs, sent, config.workers)
        return self._to_host_memory(costs, moved)

    @functools.cached_property
    def _counter(self) -> "ShareCounter":
        from engine.analysis.simulate.shares import ShareCounter  # brings Numba

        info = self._base.graph
        if self._graph is None and info.name not in samples():
            raise InputError(f"Counting other workers' traffic needs the graph. Give {info.name} as --graph.")
        graph = require_events(read_source(info.name if self._graph is None else self._graph, {}, True))
        if graph.fingerprint != info.fingerprint:
            raise InputError(
                f"{graph.name} is not the graph that was measured, which had {info.events:,} events and the "
                f"fingerprint {info.fingerprint}. Predicting workers needs that one, read in the same way."
            )
        return ShareCounter(graph, self._base)

    def _shared_out(self, config: RunConfig, moved: Mapping[str, float]) -> tuple[Costs, dict[str, float]]:
        """One worker's costs and bytes sent. Its rows fall more slowly than its events: it merges fewer."""
        base, costs = self._base, self._measured
        before = self._counter.count(base.definition, base.config.workers)
        after = self._counter.count(strategy_of(config), config.workers)
        rows, events = after.rows / before.rows, base.config.workers / config.workers
        costs = resize(costs, stage_ratios(costs, config, rows, events))
        gathered = (moved.get("read", 0) + moved.get("relay", 0)) * rows
        relayed = gathered * after.forwarded / after.rows
        sizes = {"read": gathered - relayed, "relay": relayed, "write": moved.get("write", 0) * events}
        own = "a GPU" if costs.mode != "cpu" else pluralise(config.threads or 1, "core")
        self.assumptions.append(
            f"Each worker has {own} of its own, as fast as the measured one's, and an equal share of nodes."
        )
        costs = dataclasses.replace(costs, cores=cores_each(config, self._cores))
        sent = {stage: size * after.sent[stage] for stage, size in sizes.items()}
        return costs, sent | {"sync": ring_bytes(moved["step"], config.workers)}

    def _between_workers(self, costs: Costs, sent: Mapping[str, float], workers: int) -> Costs:
        local = {stage: ms for stage, ms in costs.local.items() if stage != "sync"}
        if workers == 1:
            return dataclasses.replace(costs, local=local, on_link={})
        link, has_nccl = self._choose_link(costs), costs.mode != "cpu"
        start = NCCL_START_MICROSECONDS * (costs.mode == "replay" and not self._base.config.distributed)
        # The workers' link takes the place of that to host memory, on which stages then no longer queue.
        for stage, ms in costs.on_link.items() if self._base.config.workers == 1 else ():
            local[stage] += ms
        return dataclasses.replace(
            costs,
            local=local | {"sync": 0.0},
            on_link={stage: size / link.bandwidth / 1e6 for stage, size in sent.items()},
            latency={
                stage: (start + link.latency * count_hops(stage, workers, has_nccl)) / 1e3 for stage in sent
            },
            link_takes_a_core=costs.mode == "cpu" and (self._asked.bandwidth or self._asked.link) is None,
        )

    def _choose_link(self, costs: Costs) -> Link:
        asked, link = self._asked, USUAL_LINKS[costs.mode]
        source = f"which is a guess: {link.title}"
        if asked.link:
            link, source = LINKS[asked.link], f"as is usual for {LINKS[asked.link].title}"
        elif measured := link_bytes_per_ms(self._base):  # which already pays for the measured latency
            link, source = Link("", measured / 1e6, 0.0), "as measured while workers summed gradients"
        if asked.bandwidth:
            link, source = link._replace(bandwidth=asked.bandwidth), "as given"
        link = link if asked.latency is None else link._replace(latency=asked.latency)
        self.assumptions.append(
            f"The link between workers moves {link.bandwidth:.3g} GB/s, {source}, and delays each message by "
            f"{link.latency:.3g} µs."
        )
        return link

    def _to_host_memory(self, costs: Costs, moved: Mapping[str, float]) -> Costs:
        stages, asked = [stage for stage in OVER_THE_LINK if moved.get(stage)], self._asked
        costs = dataclasses.replace(costs, latency=dict.fromkeys(stages, (asked.latency or 0) / 1e3))
        if asked.bandwidth is None:
            return costs
        self.assumptions.append(
            f"The stages fetch, read and write share one link between CPU and GPU, and use all of its "
            f"{asked.bandwidth:.3g} GB/s."
        )
        on_link = {stage: moved[stage] / asked.bandwidth / 1e6 for stage in stages}
        if costs.mode == "eager":
            self.assumptions.append(
                "With replay off, the GPU waits for Python and not for the link. So a slower link costs "
                "time, but a faster one gains none."
            )
            on_link = {stage: max(0.0, ms - costs.local[stage]) for stage, ms in on_link.items()}
        return dataclasses.replace(costs, on_link={**costs.on_link, **on_link})
