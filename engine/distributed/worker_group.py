"""The workers of one run, and their collectives. Every byte that one sends another is counted here."""

import dataclasses
import io
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist
from torch import Tensor

from engine.config import RunConfig
from engine.distributed.group import ProcessGroup, Trace
from engine.distributed.world import join
from engine.errors import InputError
from engine.profile.run import SPAN_COLUMNS, WAIT_COLUMNS, Traffic
from engine.util.options import flag

CONTROL = "control"
"""The group for all that is not a stage. Like `plan`'s, it carries host tensors."""
_CLOCK_ROUNDS = 16


class WorkerGroup(ProcessGroup):
    """Each lane has a group of its own, since threads that shared one would issue in differing orders."""

    def __init__(self, config: RunConfig, lanes: Iterable[str]) -> None:
        """Every worker of the job makes it, but only the first `config.workers` may use it."""
        self.world, self.size = join(config.timeout), config.workers
        self.rank = self.world.rank
        self.sent: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(self.size, np.int64))
        """Stage → the bytes that it has sent to each other worker."""
        self._groups = {
            name: self.world.group(name, self.size, "gloo", config.timeout) for name in (CONTROL, "plan")
        }
        member = self.rank < self.size
        if member:  # each machine resolves `auto` for itself
            own = {
                "threads": None,
                "device": config.device.partition(":")[0],
                "model": Path(config.model).name,
            }
            self.require_alike({flag(name): value for name, value in (vars(config) | own).items()})
        for lane in dict.fromkeys(lanes):
            self._groups[lane] = self.world.group(lane, self.size, config.backend, config.timeout)
            if (
                member and config.backend == "nccl"
            ):  # it connects on first use, which threads must not race to
                probe, ones = torch.zeros(self.size, device=config.device), [1] * self.size
                self.all_to_all(lane, CONTROL, probe.clone(), ones, probe, ones)
                self.all_reduce(lane, CONTROL, probe)

    def require_alike(self, facts: Mapping[str, object]) -> None:
        first, *others = (json.loads(text.item()) for text in self.all_gather(np.array(json.dumps(facts))))
        for rank, theirs in enumerate(others, start=1):
            for name in first:
                if theirs.get(name) != first[name]:
                    raise InputError(
                        f"The workers disagree on {name}: worker 0 has {first[name]}, and worker {rank} has "
                        f"{theirs.get(name)}. Give every machine the same files, options and version."
                    )

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        with self._watching(CONTROL, CONTROL):
            for tensor in tensors:
                dist.broadcast(held := tensor.contiguous(), 0, self._groups[CONTROL][1])
                tensor.copy_(held)

    def all_to_all(
        self,
        lane: str,
        stage: str,
        out: Tensor,
        out_counts: Sequence[int],
        rows: Tensor,
        counts: Sequence[int],
    ) -> None:
        """Send each worker its count of `rows`, in order, and receive theirs."""
        row_bytes = rows.element_size() * rows.shape[1:].numel()
        self.sent[stage] += row_bytes * np.multiply(counts, np.arange(self.size) != self.rank)
        with self._watching(lane, stage):
            dist.all_to_all_single(out, rows, list(out_counts), list(counts), group=self._groups[lane][1])

    def all_reduce(self, lane: str, stage: str, values: Tensor) -> None:
        """Its bytes are those of a ring, in which each worker sends to the next."""
        self.sent[stage][(self.rank + 1) % self.size] += 2 * (self.size - 1) * values.nbytes // self.size
        with self._watching(lane, stage):
            dist.all_reduce(values, group=self._groups[lane][1])

    def all_gather(self, array: np.ndarray) -> list[np.ndarray]:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        mine = torch.frombuffer(bytearray(buffer.getvalue()), dtype=torch.uint8)
        lengths, ones = torch.empty(self.size, dtype=torch.int64), [1] * self.size
        self.all_to_all(CONTROL, CONTROL, lengths, ones, torch.full_like(lengths, len(mine)), ones)
        everyone, counts = mine.new_empty(int(lengths.sum())), lengths.tolist()
        self.all_to_all(CONTROL, CONTROL, everyone, counts, mine.repeat(self.size), [len(mine)] * self.size)
        return [np.load(io.BytesIO(part.numpy()), allow_pickle=False) for part in everyone.split(counts)]

    def all_reduce_max(self, value: float) -> float:
        values = torch.tensor([value], dtype=torch.float64)
        with self._watching(CONTROL, CONTROL):
            dist.all_reduce(values, dist.ReduceOp.MAX, group=self._groups[CONTROL][1])
        return float(values)

    def guard_pass(self) -> AbstractContextManager[Callable[[BaseException], None]]:
        return self.world.ending_on_failure()

    def start_pass(self) -> None:
        self.barrier()
        self.sent.clear()

    def combine_traffic(self, mine: Traffic) -> Traffic:
        counts = {name: value for name, value in vars(mine).items() if isinstance(value, int)}
        totals = np.sum(self.all_gather(np.array(list(counts.values()))), axis=0).tolist()
        sent = np.stack([self.sent[stage] for stage in ("read", "write", "relay", "sync", "plan")])
        read, write, relay, gradients, routes = np.stack(self.all_gather(sent), axis=1)  # each [from, to]
        return dataclasses.replace(
            Traffic(**dict(zip(counts, totals, strict=True))),
            row_bytes_between=(read + write + relay).tolist(),
            bytes_served=(read.sum(axis=1) + write.sum(axis=0)).tolist(),
            gradient_bytes=int(gradients.sum()),
            route_bytes=int(routes.sum()),
        )

    def combine_trace(self, mine: Trace, origin_ns: int) -> Trace:
        spans, waits = mine
        origins = np.concatenate(self.all_gather(np.array([origin_ns + self._clock_offset()])))
        counts = np.concatenate(self.all_gather(np.array([len(spans)])))
        earlier, delay = counts[: self.rank].sum(), origins[self.rank] - origins.min()
        spans = spans.assign(worker=self.rank, span=spans["span"] + earlier)
        spans[["start_ns", "end_ns"]] += delay

        def stacked(frame: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
            arrays = {name: np.asarray(frame[name], kind) for name, kind in columns.items()}
            return pd.DataFrame(
                {name: np.concatenate(self.all_gather(array)) for name, array in arrays.items()}
            )

        return stacked(spans, SPAN_COLUMNS).astype(SPAN_COLUMNS), stacked(waits + earlier, WAIT_COLUMNS)

    def _clock_offset(self) -> int:
        """From this worker's `perf_counter_ns` to worker 0's, by the quickest of some round trips."""
        control, stamp = self._groups[CONTROL][1], torch.zeros(1, dtype=torch.int64)
        trips = [(np.inf, 0)]
        with self._watching(CONTROL, CONTROL):
            for peer in range(1, self.size) if self.rank == 0 else [0]:
                for _ in range(_CLOCK_ROUNDS):
                    if self.rank == 0:
                        dist.recv(stamp, peer, control)
                        dist.send(stamp.fill_(time.perf_counter_ns()), peer, control)
                        continue
                    asked = time.perf_counter_ns()
                    dist.send(stamp, peer, control)
                    dist.recv(stamp, peer, control)
                    answered = time.perf_counter_ns()
                    # Workers on one machine share a clock, and an estimate could only be worse.
                    shared = asked <= int(stamp) <= answered
                    trips.append((answered - asked, 0 if shared else int(stamp) - (asked + answered) // 2))
        return min(trips)[1]

    def _watching(self, lane: str, stage: str) -> AbstractContextManager[None]:
        purpose = "between passes" if stage == CONTROL else f"in {stage}"
        return self.world.watching(self._groups[lane][0], self.size, purpose)
