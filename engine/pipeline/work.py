"""What the executor runs. It knows nothing of models, and they know nothing of lanes."""

from collections.abc import Collection, Hashable
from typing import Protocol


class Work(Protocol):
    @property
    def stages(self) -> Collection[str]:
        """The stages that have something to do in this pass."""

    def plan(self, batches: range) -> None:
        """Plan one plan buffer of batches on the host, and have it on the device on return."""

    def read_disk(self) -> None:
        """Where `stages` has `DISK`: bring the features that the buffer just planned needs to the device."""

    def run(self, stage: str, batch: int) -> None:
        """Do one stage, on the current stream, without waiting for the device."""

    def load(self, batches: range, keep_previous: bool) -> Hashable:
        """For replay: make a planned plan buffer the one that `run` sees as batches 0, 1, …

        With `keep_previous`, the plan buffer that was loaded before stays in sight as batches …, −2, −1.
        Returns a key that is equal whenever `run` would launch the same kernels on the same addresses.
        """
