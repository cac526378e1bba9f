"""Edge features that stay in their file. A plan buffer's are read ahead, into a cache on the device."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numba import types

from engine.graphs.file_features import FileFeatures, not_finite
from engine.plan.feature_cache import FeatureCache
from engine.plan.jit import entry
from engine.plan.parts import FROM_DISK, STAGED, Plan
from engine.plan.planner import Planner
from engine.state.memory import NodeMemory
from engine.state.placement import free_memory

_CACHE_SHARE, _LARGEST_CACHE = 1 / 8, 8 << 30  # of the device's free memory
_STAGING_BYTES = 32 << 20
_READERS, _LEAST_ROWS = (
    16,
    512,
)  # a disk is fastest with many reads at once, and a thread must earn its waking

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
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="dgnn disk")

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
        """What the last buffer lacks. It is on the device on return."""
        source, staging = self._source, self._staging.numpy()
        places = source.rows[self._events] if isinstance(source, FileFeatures) else self._events
        in_order = np.sort(places.astype(np.int64) << 31 | self._slots)  # faster than an argsort
        for first in range(0, len(in_order), len(staging)):
            rows, slots = np.divmod(in_order[first : first + len(staging)], 1 << 31)
            parts = min(_READERS, -(-len(rows) // _LEAST_ROWS))
            pieces = [
                slice(*ends) for ends in pairwise(len(rows) * part // parts for part in range(parts + 1))
            ]
            list(self._readers.map(partial(self._read_piece, staging, rows), pieces))
            arrived = self._staging[: len(rows)].to(self.table.device)
            self.table.index_copy_(0, torch.from_numpy(slots).to(self.table.device), arrived)
        if isinstance(source, FileFeatures):  # afterwards, so that a change in between shows too
            source.require_unchanged()
        if self.table.is_cuda:
            torch.cuda.current_stream().synchronize()

    def _read_piece(self, staging: np.ndarray, rows: np.ndarray, piece: slice) -> None:
        source, out, rows = self._source, staging[piece], rows[piece]
        if not isinstance(source, FileFeatures):  # in memory or in the reader's cache, and so checked already
            np.take(source, rows, axis=0, out=out, mode="clip")
            return
        stored = out if source.stored_type == out.dtype.str else np.empty(out.shape, source.stored_type)
        try:
            with Path(source.path).open("rb", buffering=0) as file:
                is_whole = _read_rows(stored.view(np.uint8), file.fileno(), source.offset, rows)
        except OSError as error:
            raise source.lost(f"cannot be opened any more ({error.strerror})") from error
        if not is_whole:
            source.require_unchanged()
            raise source.lost("cannot be read")
        with np.errstate(all="ignore"):
            out[:] = stored
        if not (finite := np.isfinite(out)).all():
            raise not_finite(source.label, int((~finite).sum()), rows[~finite.all(axis=1)][0])


@entry(_nrt=False)
def _read_rows(out: np.ndarray, file: int, offset: int, rows: np.ndarray) -> bool:
    """Consecutive rows take one call."""
    first, size = 0, out.shape[1]
    while first < len(rows):
        last = first + 1
        while last < len(rows) and rows[last] == rows[last - 1] + 1:
            last += 1
        done, wanted = 0, (last - first) * size
        while done < wanted:
            to = out.ctypes.data + np.uintp(first * size + done)
            got = _pread(np.intc(file), to, np.uintp(wanted - done), offset + rows[first] * size + done)
            if got <= 0:
                return False
            done += got
        first = last
    return True
