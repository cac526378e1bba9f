"""Samples GPU and host counters on a thread of its own, since NVML's calls block for milliseconds."""

import threading
import time
from typing import Self

import pandas as pd
import psutil

from engine.instrument.nvml import Gpu
from engine.profile.run import COUNTER_COLUMNS, table

_INTERVAL_SECONDS = 0.05


class Sampler:
    """Samples while its `with` block runs, and once more at the end."""

    def __init__(self, gpu: Gpu | None = None) -> None:
        self._gpu = gpu
        self._rows: list[tuple[float, str, float]] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="dgnn sampler", daemon=True)

    def __enter__(self) -> Self:
        self._first_energy = self._read_gpu().get("gpu_energy")
        self._start = (time.perf_counter(), time.process_time())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def counters(self) -> pd.DataFrame:
        return table(COUNTER_COLUMNS, self._rows)

    def _read_gpu(self) -> dict[str, float]:
        return self._gpu.read() if self._gpu else {}

    def _sample(self) -> None:
        process = psutil.Process()
        wall, cpu = self._start
        stopped = False
        while not stopped:
            stopped = self._stop.wait(_INTERVAL_SECONDS)
            now, used = time.perf_counter(), time.process_time()
            if self._rows and now - wall < _INTERVAL_SECONDS / 2:
                break  # too short a time to give a meaningful rate
            values = self._read_gpu()
            energy = values.pop("gpu_energy", None)
            if energy is not None and self._first_energy is not None:
                values["gpu_energy"] = energy - self._first_energy
            values["host_cpu"] = 100 * (used - cpu) / (now - wall)
            values["host_memory"] = process.memory_info().rss / 2**20
            self._rows += [(now - self._start[0], name, value) for name, value in values.items()]
            wall, cpu = now, used
