"""Takes the profiler's own cost out of a loop, where a recording has timed steps without it."""

import numpy as np

from engine.analysis.trace.replay import Loop, replay_ms
from engine.analysis.trace.work import Role

_BURDENED_NS = 20_000
"""The cost falls where an operator or a call begins or ends, so a long slice bears no more of it."""
_LARGEST_SHARE = 0.9
_CLOSE_ENOUGH = 0.005
_HALVINGS = 8


def remove_overhead(loop: Loop) -> Loop:
    """Shorten every slice of the host by the least share that brings the step down to its unprofiled time."""
    target = loop.program.trace.unprofiled_ms
    if target is None or loop.program.steps is None:
        return loop
    burden = np.where(loop["role"] == Role.HOST, np.minimum(loop["duration"], _BURDENED_NS), 0)

    def lighten(share: float) -> Loop:
        return loop.change(duration=loop["duration"] - (share * burden).astype(np.int64))

    profiled, lightest = replay_ms(loop), replay_ms(lighten(_LARGEST_SHARE))
    # Where a GPU sets the pace, or the steps vary, the rest of the difference is not the host's to give.
    target = max(target, lightest) * (1 + _CLOSE_ENOUGH)
    if profiled <= target:
        return loop
    low, high = 0.0, _LARGEST_SHARE
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if replay_ms(lighten(middle)) <= target else (middle, high)
    return lighten(high)
