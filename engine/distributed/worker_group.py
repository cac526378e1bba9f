"""The workers of one run, and their collectives."""

import dataclasses
import io
import json
import time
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
from engine.distributed.world import Channel, join
from engine.errors import InputError
from engine.profile.run import SPAN_COLUMNS, WAIT_COLUMNS, Traffic
from engine.util.options import flag

_CLOCK_ROUNDS = 16


class WorkerGroup(ProcessGroup):
    """It has three channels: for the stages, which take turns; for the `plan` lane; and for all else.

    The last two carry host tensors through Gloo, so they never compete with the stages for a GPU.
    """

    def __init__(self, config: RunConfig) -> None:
        """Every worker of the job makes it, but only the first `config.workers` may use it."""
        self.world, self.size = join(config.timeout), config.workers
        self.rank = self.world.rank
        self._control, self._plan = (
            self.world.channel(name, self.size, "gloo", config.timeout) for name in ("control", "plan")
        )
        if self.rank < self.size:  # each machine resolves `auto` for itself
            own = {
                "threads": None,
                "device": config.device.partition(":")[0],
                "model": Path(config.model).name,
            }
            self.require_alike({flag(name): value for name, value in (vars(config) | own).items()})
        self._stages = self.world.channel("stages", self.size, config.backend, config.timeout)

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
        with self._between_passes():
            for tensor in tensors:
                dist.broadcast(held := tensor.contiguous(), 0, self._control.group)
                tensor.copy_(held)

    def all_to_all(
        self, stage: str, out: Tensor, expected: Sequence[int], rows: Tensor, counts: Sequence[int]
    ) -> None:
        """Send each worker its count of `rows`, in order, and receive theirs."""
        with self.world.watching(self._stages, f"in {stage}"):
            dist.all_to_all_single(out, rows, list(expected), list(counts), group=self._stages.group)

    def all_reduce(self, values: Tensor) -> None:
        with self.world.watching(self._stages, "in sync"):
            dist.all_reduce(values, group=self._stages.group)

    def guard_replay(self) -> AbstractContextManager[None]:
        return self.world.awaiting(self._stages, "for replayed steps")

    def agree_on_largest(self, values: np.ndarray) -> np.ndarray:
        largest = torch.tensor(values, dtype=torch.int64)
        with self.world.watching(self._plan, "in plan"):
            dist.all_reduce(largest, dist.ReduceOp.MAX, group=self._plan.group)
        return largest.numpy()

    def swap_plans(self, values: np.ndarray, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """As `all_to_all`, for the `plan` lane."""
        with self.world.watching(self._plan, "in plan"):
            return _swap(self._plan, values, counts, expected)

    def all_gather(self, array: np.ndarray) -> list[np.ndarray]:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        mine, ones = np.frombuffer(buffer.getvalue(), np.uint8), np.ones(self.size, np.int64)
        with self._between_passes():
            lengths = _swap(self._control, ones * len(mine), ones, ones)
            everyone = _swap(self._control, np.tile(mine, self.size), ones * len(mine), lengths)
        parts = np.split(everyone, lengths.cumsum()[:-1])
        return [np.load(io.BytesIO(part.data), allow_pickle=False) for part in parts]

    def all_reduce_max(self, value: float) -> float:
        values = torch.tensor([value], dtype=torch.float64)
        with self._between_passes():
            dist.all_reduce(values, dist.ReduceOp.MAX, group=self._control.group)
        return float(values)

    def guard_pass(self) -> AbstractContextManager[Callable[[BaseException], None]]:
        return self.world.ending_on_failure()

    def combine_traffic(self, mine: Traffic) -> Traffic:
        if not mine.bytes_served:  # a model without memory sends no rows
            nothing = [0] * self.size
            mine = dataclasses.replace(mine, bytes_served=nothing, row_bytes_between=[nothing] * self.size)
        everyone = [json.loads(text.item()) for text in self.all_gather(np.array(json.dumps(vars(mine))))]
        return Traffic(
            **{name: np.sum([one[name] for one in everyone], axis=0).tolist() for name in vars(mine)}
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
        control, stamp = self._control.group, torch.zeros(1, dtype=torch.int64)
        trips = [(np.inf, 0)]
        with self._between_passes():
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

    def _between_passes(self) -> AbstractContextManager[None]:
        return self.world.watching(self._control, "between passes")


def _swap(channel: Channel, values: np.ndarray, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    out = np.empty(expected.sum(), values.dtype)
    received, sent = map(torch.from_numpy, (out, values))
    dist.all_to_all_single(received, sent, expected.tolist(), counts.tolist(), group=channel.group)
    return out
