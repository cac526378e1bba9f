"""Numbers nodes by first appearance, so that memory is sized by their count and not by their ids."""

import numpy as np
from numpy.typing import NDArray

Nodes = NDArray[np.int32]


def number_nodes(src: np.ndarray, dst: np.ndarray, codes: int) -> tuple[Nodes, Nodes, np.ndarray]:
    """Renumber endpoints that lie in [0, codes). Also returns the code that each node had."""
    never = 2 * len(src)
    first = np.full(codes, never)
    np.minimum.at(first, src, np.arange(0, never, 2))
    np.minimum.at(first, dst, np.arange(1, never, 2))
    used = np.argsort(first)[: np.count_nonzero(first < never)]
    number = np.empty(codes, np.int32)
    number[used] = np.arange(len(used))
    return number[src], number[dst], used


def is_bipartite(src: Nodes, dst: Nodes, nodes: int) -> bool:
    """Whether no node is both a source and a destination."""
    is_source = np.zeros(nodes, bool)
    is_source[src] = True
    return not is_source[dst].any()
