"""Chooses how many rounds a comparison takes, from a pilot of a few.

Stopping once an interval looks narrow would favour those that are narrow by chance, and 92 in 100 would hold
the truth. So the count is fixed once, as by Stein (1945), and a pilot that looked quiet is not used.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from engine.analysis.compare.speedups import speedup

PILOT, MOST = 5, 40
_MARGIN = 1.04
"""Of an interval that is narrow enough, each way."""


class Repeats(NamedTuple):
    rounds: int
    """In all, with the pilot."""
    unused: int = 0
    """The first so many."""


def choose_repeats(seconds: Sequence[Sequence[float]], baselines: Sequence[int], fitting: float) -> Repeats:
    """From each run's pilot, the position of its baseline, and the rounds that there is time for."""
    ratios = [speedup(own, seconds[baseline]) for own, baseline in zip(seconds, baselines, strict=True)]
    if not (widest := max((math.log(each.high / each.value) for each in ratios), default=0)):
        return Repeats(PILOT)  # there is nothing to compare
    wanted = PILOT + max(PILOT, math.ceil(PILOT * (widest / math.log(_MARGIN)) ** 2))
    affordable = min(MOST, int(fitting))
    return Repeats(wanted, PILOT) if wanted <= affordable else Repeats(max(PILOT, affordable))
