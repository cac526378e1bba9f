"""The files of a kernel's disk cache, in the folder that Numba chose for them.

Numba's own files would outlive a change to any source but the kernel's file. They are also numbered, so two
jobs that compile at once may take one number, and load each other's code. These are named by what they hold.
"""

import pickle
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core.serialize import dumps

from engine.errors import InputError
from engine.plan.jit_digest import digest
from engine.util.files import replacing


class KernelFiles:
    """One file for each signature and kind of CPU, which together are Numba's `key`."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._folder = Path(kernel.stats.cache_path)
        self._name = (
            f"{kernel.__module__}.{kernel.__name__}.{sys.implementation.cache_tag}-{numba.__version__}"
        )

    @cached_property
    def _version(self) -> str:
        """Found at the first call, since a kernel may name what its module defines after it."""
        return f"{self._name}-{digest(self._kernel)}"

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._version}-{digest(key)}.nbc"

    def has_any(self) -> bool:
        return any(self._folder.glob(f"{self._version}-*.nbc"))

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: Any, code: Any) -> None:
        with suppress(OSError, InputError):  # a full disk costs only the cache
            with replacing(self._path(key)) as scratch:
                scratch.write_bytes(dumps(code))
            for path in self._folder.glob(f"{self._name}-*.nbc"):
                if not path.name.startswith(self._version):
                    path.unlink()
