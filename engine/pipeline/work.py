"""What the executor runs. It knows nothing of models, and they know nothing of lanes."""

from collections.abc import Collection, Hashable
from typing import Protocol


class Work(Protocol):
    @property
    def stages(self) -> Collection[str]:
        """The stages that have something to do in this pass."""

    def plan(self, batches: range) -> None:
        """Plan one tape of batches on the host, and have it on the device on return."""

    def run(self, stage: str, batch: int) -> None:
        """Do one stage, on the current stream, without waiting for the device."""

    def cue(self, batches: range, keep_previous: bool) -> Hashable:
        """For replay: make a planned tape the one that `run` sees as batches 0, 1, …

        With `keep_previous`, the tape that was cued before stays in sight as batches …, −2, −1.
        Returns a key that is equal whenever `run` would launch the same kernels on the same addresses.
        """
