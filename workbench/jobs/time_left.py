"""Estimates the time that a job has left, from the progress that has been seen of it."""


class TimeLeft:
    def __init__(self) -> None:
        self._first_seen: dict[float, float] = {}

    def estimate(self, fraction: float, now: float) -> float | None:
        """Seconds, at the pace of the latter half of the work so far, since the start is mostly compiling."""
        # A job's next command counts from 0 again.
        seen = self._first_seen = {done: at for done, at in self._first_seen.items() if 0 < done <= fraction}
        seen.setdefault(fraction, now)
        since = max((done for done in seen if done <= fraction / 2), default=min(seen))
        return (1 - fraction) * (now - seen[since]) / (fraction - since) if since < fraction < 1 else None
