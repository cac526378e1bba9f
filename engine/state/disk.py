"""Edge features that stay in their file. A plan buffer's are read ahead, into a cache on the device."""

import math
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import torch
from numba import types

from engine.graphs.file_features import FileFeatures, require_finite
from engine.plan.feature_cache import FeatureCache
from engine.plan.parts import FROM_DISK, STAGED, Plan
from engine.plan.planner import Planner
from engine.plan.team import run_in_team, teamwork
from engine.state.memory import NodeMemory
from engine.state.placement import free_memory
from engine.strategies.planning import MAX_PLANNERS

_CACHE_SHARE, _LARGEST_CACHE = 1 / 8, 8 << 30  # of the device's free memory
_STAGING_BYTES = 32 << 20
_READS_A_WAKING, _BYTES_A_READ = 32, 8192  # a thread must earn its waking, and copying so much costs a read

# Not through a mapping, in which a file that has been cut short ends the process without a word.
_pread = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))


class DiskFeatures:
    """Plans come through it. Their staged events become rows of its `table`, which `read` then fills."""

    def __init__(
        self, source: FileFeatures | np.ndarray, memory: NodeMemory, planner: Planner, device: torch.device
    ) -> None:
        self._source, self._memory, self._planner = source, memory, planner
        (events, width), layout = source.shape, planner.layout
        wanted = int(min(_LARGEST_CACHE, _CACHE_SHARE * free_memory(device))) // (4 * width)
        self.cache = FeatureCache(events, wanted, min(events, layout.batches * layout.max_staged))
        self.table = torch.empty(self.cache.slots, width, device=device)
        rows = min(events, max(1, _STAGING_BYTES // (4 * width)))
        self._staging = torch.empty(rows, width, pin_memory=device.type == "cuda")
        self._staged_slots = torch.empty(rows, dtype=torch.int64, pin_memory=device.type == "cuda")
        self._copied = torch.cuda.Event() if device.type == "cuda" else None

    def fill(self, buffer: Plan, steps: range, padded: bool) -> Sequence[Hashable]:
        shapes, counts = (
            self._memory.fill(buffer, steps, padded),
            self._planner.counts[steps.start : steps.stop],
        )
        self._events, self._slots, counts[:, FROM_DISK] = self.cache.assign(
            buffer.staged_event, counts[:, STAGED].copy()
        )
        return shapes

    def read(self) -> None:
        """What the last buffer lacks. As with its plans, lanes wait on the device for the copy."""
        source, device = self._source, self.table.device
        places = source.rows[self._events] if isinstance(source, FileFeatures) else self._events
        in_order = np.sort(places.astype(np.int64) << 31 | self._slots)  # faster than an argsort
        for first in range(0, len(in_order), len(self._staging)):
            part = in_order[first : first + len(self._staging)]
            rows, staged, slots = part >> 31, self._staging[: len(part)], self._staged_slots[: len(part)]
            if self._copied:
                self._copied.synchronize()
            np.bitwise_and(part, (1 << 31) - 1, out=slots.numpy())
            self._stage(staged.numpy(), rows)
            arrived = staged.to(device, non_blocking=True)
            self.table.index_copy_(0, slots.to(device, non_blocking=True), arrived)
            if self._copied:
                self._copied.record()
        if isinstance(source, FileFeatures):  # afterwards, so that a change in between shows too
            source.require_unchanged()

    def _stage(self, out: np.ndarray, rows: np.ndarray) -> None:
        """A disk is fastest with many reads at once, however few the cores."""
        reads = np.count_nonzero(np.diff(rows) != 1) + out.nbytes / _BYTES_A_READ
        threads = min(MAX_PLANNERS, math.ceil(reads / _READS_A_WAKING))
        if not isinstance(source := self._source, FileFeatures):  # in memory, or in the reader's cache
            run_in_team(_copy_rows, threads, out, np.asarray(source), rows)
            return
        is_whole, is_finite = np.zeros((2, threads), bool)
        stored = out if source.stored_type == out.dtype.str else np.empty(out.shape, source.stored_type)
        try:
            with Path(source.path).open("rb", buffering=0) as file:
                where = (file.fileno(), source.offset, rows)
                run_in_team(_read_rows, threads, is_whole, is_finite, stored.view(np.uint8), out, *where)
        except OSError as error:
            raise source.lost(f"cannot be opened any more ({error.strerror})") from error
        if not is_whole.all():
            source.require_unchanged()
            raise source.lost("cannot be read")
        if stored is not out:
            with np.errstate(all="ignore"):
                out[:] = stored
        if stored is not out or not is_finite.all():
            require_finite(out, rows, source.label)


@teamwork
def _copy_rows(share: int, shares: int, out: np.ndarray, source: np.ndarray, rows: np.ndarray) -> None:
    for at in range(len(rows) * share // shares, len(rows) * (share + 1) // shares):
        to, row = out[at], source[rows[at]]
        for column in range(len(to)):
            to[column] = row[column]


@teamwork
def _read_rows(
    share: int,
    shares: int,
    is_whole: np.ndarray,
    is_finite: np.ndarray,
    out: np.ndarray,
    floats: np.ndarray,
    file: int,
    offset: int,
    rows: np.ndarray,
) -> None:
    """Consecutive rows take one call. `floats`, if they are `out`, are checked while this core holds them."""
    first, stop, size = len(rows) * share // shares, len(rows) * (share + 1) // shares, out.shape[1]
    own = floats[first:stop]
    while first < stop:
        last = first + 1
        while last < stop and rows[last] == rows[last - 1] + 1:
            last += 1
        done, wanted = 0, (last - first) * size
        while done < wanted:
            to = out.ctypes.data + np.uintp(first * size + done)
            got = _pread(np.intc(file), to, np.uintp(wanted - done), offset + rows[first] * size + done)
            if got <= 0:
                return
            done += got
        first = last
    wrong = 0
    for row in range(len(own)):
        for column in range(own.shape[1]):
            wrong |= not np.isfinite(own[row, column])
    is_whole[share], is_finite[share] = True, not wrong
