"""Checks a schedule's output and gradients against the float64 reference."""

import dataclasses
import math

import numpy as np
import torch
from torch import Tensor

from engine.kernels.graph_attention.fixed import prepare_graph
from engine.measure.attention_inputs import AttentionInputs
from engine.measure.clocks import free_bytes
from engine.profile.schedule_run import BASELINE

EDGE_TENSORS = 8
"""How many tensors of [edges, heads, width] the reference may hold at once, forward and backward."""
MAX_ELEMENTS = {"cpu": 2**23, "cuda": 2**27}
"""Of one such tensor, so that the float64 reference takes about a second at most."""
_VANISHING = 1e-9


class Check:
    """Where the reference cannot take the whole graph, it takes the edges into a sample of targets.

    A schedule always runs on the whole graph. The upstream gradient is zero outside the sample, so all of
    its gradients can still be compared.
    """

    def __init__(self, inputs: AttentionInputs, degrees: np.ndarray, seed: int) -> None:
        elements = min(MAX_ELEMENTS[inputs.device.type], free_bytes(inputs.device) // (2 * 8 * EDGE_TENSORS))
        sample = sample_targets(degrees, elements // inputs.upstream[0].numel(), seed)
        self.targets, self.edges = int(sample.sum()), int(degrees[sample].sum())
        self._sample = torch.from_numpy(sample).to(inputs.device)
        self._inputs = dataclasses.replace(inputs, upstream=inputs.upstream * self._sample[:, None, None])
        graph = prepare_graph(inputs.edge_index[:, self._sample[inputs.edge_index[1]]])
        self._expected = self._results(dataclasses.replace(self._inputs.in_float64(), graph=graph))

    def error(self, schedule: str) -> float:
        return worst_error(self._results(self._inputs, schedule), self._expected)

    def _results(self, inputs: AttentionInputs, schedule: str = BASELINE) -> list[Tensor]:
        out, *gradients = inputs.train(schedule)
        return [out[self._sample], *gradients]


def sample_targets(degrees: np.ndarray, max_edges: int, seed: int) -> np.ndarray:
    """A mask of targets with at most `max_edges` in all: the largest that fits, then others at random."""
    max_edges = max(max_edges, degrees[degrees > 0].min())
    order = np.random.default_rng(seed).permutation(np.flatnonzero(degrees <= max_edges))
    largest = degrees[order].argmax()  # hubs are where a schedule is most likely to be wrong
    order[[0, largest]] = order[[largest, 0]]
    sample = np.zeros(len(degrees), bool)
    sample[order[np.cumsum(degrees[order]) <= max_edges]] = True
    return sample


def worst_error(results: list[Tensor], expected: list[Tensor]) -> float:
    """The largest norm of an error over the norm of its reference; infinite if any value is not finite."""
    norms = [tensor.norm().item() for tensor in expected]
    # With one edge into each node, the gradients of q and k are zero, and have no scale of their own.
    scales = [norm if norm > _VANISHING * max(norms) else max(norms) for norm in norms]
    errors = [
        (result - wanted).norm().item() / scale
        for result, wanted, scale in zip(results, expected, scales, strict=True)
    ]
    return max(errors) if all(map(math.isfinite, errors)) else math.inf
