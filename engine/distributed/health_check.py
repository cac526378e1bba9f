"""Finds out which worker the others are waiting for, through the store that they met at.

Torch's `monitored_barrier` names a straggler only on rank 0, and with rank 0 stuck it named none.
"""

import json
import threading
import time
from collections import Counter
from contextlib import suppress

import torch.distributed as dist

_POLL_SECONDS = 0.5
ANSWER_SECONDS = 4.0
_VERDICT = "verdict"


class HealthCheck:
    """A thread of each worker answers with the collectives that the worker has entered.

    One that is dead or frozen gives no answer. One that is stuck in a stage answers, and is behind.
    """

    def __init__(self, store: dist.Store, rank: int, size: int) -> None:
        self._store, self._rank, self._size = store, rank, size
        self.entered: Counter[str] = Counter()
        self._answered = 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._answer, name="dgnn health check", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(ANSWER_SECONDS)

    def absent(self) -> list[int]:
        return [rank for rank, answer in enumerate(self._call()) if answer is None]

    def verdict(self, group: str, members: int, waited: str) -> str:
        """Why a collective of the first `members` workers failed. All who ask get the first one's finding."""
        try:
            if not self._store.check([_VERDICT]):
                self._store.compare_set(_VERDICT, "", self._find(group, members, waited))
            return self._store.get(_VERDICT).decode()
        except RuntimeError:
            return f"Worker {self._rank} lost the others, and the machine of worker 0, at which they met."

    def _find(self, group: str, members: int, waited: str) -> str:
        answers = self._call()[:members]
        if absent := [rank for rank, answer in enumerate(answers) if answer is None]:
            return f"{named(absent)} died or froze: {waited}, and got no answer."
        entered = [(answer or {}).get(group, 0) for answer in answers]
        if min(entered) < max(entered):  # a GPU's host runs ahead, so those that wait need not be level
            behind = [rank for rank, count in enumerate(entered) if count == min(entered)]
            return f"{named(behind)} hung: {waited}. If a step can take that long, raise --timeout."
        return f"Every worker is alive, but {waited}. Check the network between them, or raise --timeout."

    def _call(self) -> list[dict[str, int] | None]:
        call = f"call {self._answered}"
        self._store.set(call, "")
        keys = [f"{call} {rank}" for rank in range(self._size)]
        end = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < end and not self._store.check(keys):
            time.sleep(0.05)
        return [json.loads(self._store.get(key)) if self._store.check([key]) else None for key in keys]

    def _answer(self) -> None:
        with suppress(RuntimeError):  # the store has gone, and so has the job
            while not self._closed.wait(_POLL_SECONDS):
                if self._store.check([call := f"call {self._answered}"]):
                    self._store.set(f"{call} {self._rank}", json.dumps(dict(self.entered)))
                    self._answered += 1


def named(ranks: list[int]) -> str:
    return f"Worker{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}"
