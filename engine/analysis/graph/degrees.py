"""How a graph's edges spread over its nodes, and over a schedule's units of parallel work."""

import numpy as np
import pandas as pd

from engine.profile.run import table
from engine.profile.schedule_run import DEGREE_COLUMNS, LOAD_COLUMNS

_LOAD_RANKS = 64


def degree_bins(degrees: np.ndarray) -> pd.DataFrame:
    """The bins 0, 1, 2–3, 4–7 and so on, up to that of the largest degree."""
    bins = np.frexp(degrees)[1]  # a whole number's binary exponent is its length in bits
    nodes, edges = np.bincount(bins), np.bincount(bins, weights=degrees)
    return table(DEGREE_COLUMNS, [(2**b // 2, 2**b - 1, nodes[b], edges[b]) for b in range(len(nodes))])


def load_curve(loads: np.ndarray) -> pd.DataFrame:
    """The loads from the largest down, at ranks that are dense at the top, where a few hubs decide."""
    ranks = np.unique(np.geomspace(1, len(loads), _LOAD_RANKS).round().astype(np.int64))
    return table(LOAD_COLUMNS, zip(ranks, np.sort(loads)[-ranks], strict=True))


def imbalance(loads: np.ndarray) -> float:
    """The largest load over the mean one, which is 1 where all are equal."""
    return float(loads.max() / loads.mean())
