"""A snapshot sequence made ready for training. The runs of a comparison share one."""

import copy
import dataclasses
from collections.abc import Sequence
from itertools import compress
from typing import Self

import numpy as np
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.split import split_counts
from engine.plan.candidates import RandomNegatives
from engine.plan.random import EVALUATION_EPOCH
from engine.plan.snapshots.builder import SnapshotBuilder
from engine.profile.run import GraphInfo
from engine.state.placement import Placement
from engine.training.tasks.metrics import Scores
from engine.training.tasks.task import Forecasting, LinkPrediction


class SnapshotDataset:
    """Its items are steps, each named by its last snapshot. A step predicts the snapshot after that."""

    def __init__(self, sequence: SnapshotSequence, snapshots_a_step: int) -> None:
        self.graph = sequence
        # The split is the same for any length of step, so that their scores can be compared.
        steps = max(1, sequence.snapshots - 1)
        train_end, validation_end = split_counts(steps)
        if min(train_end, sequence.snapshots - 1) < snapshots_a_step:
            raise InputError(
                f"{sequence.name} has {sequence.snapshots} snapshots, too few to train on {snapshots_a_step} "
                f"a step. Lower --snapshots{', or shorten --stride' if sequence.stride else ''}."
            )
        self.train = range(snapshots_a_step - 1, train_end)
        self.validation, self.test = range(train_end, validation_end), range(validation_end, steps)

        self.builder = SnapshotBuilder(sequence)
        self.channels = 0 if sequence.signals is None else sequence.signals.shape[2]
        self.link_bounds = sequence.link_bounds()
        self.has_enough_times = self._part_links_by_time()
        self.links = np.diff(self.link_bounds).ravel()
        self.sampler = RandomNegatives(sequence.dst, self.link_bounds[train_end - 1, 1])
        self.task = Forecasting(self.channels) if self.channels else LinkPrediction(self.sampler.count)
        self.max_links = 0 if self.channels else int(self.links.max())
        if not self.channels and not self.links[self.train].any():
            raise InputError(
                f"{sequence.name} has no signals, and no new links to predict in its training part."
            )
        self._standard = np.zeros((0, 0), np.float32)
        if sequence.signals is not None:
            self._standard = _standardise(sequence.signals.reshape(sequence.snapshots, -1), train_end + 1)
        self._placed: dict[Placement, Tensor] = {}

    def _part_links_by_time(self) -> bool:
        """Links of a time that two parts share go to the later. False, changing none, if that empties one."""
        graph, links = self.graph, self.link_bounds.copy()
        for first in (part.start for part in (self.validation, self.test) if part):
            time_begins = graph.bounds[first, 1]
            if time_begins < links[first - 1, 1]:
                links[first, 0] = max(time_begins, links[0, 0])
                links[:first] = np.minimum(links[:first], links[first, 0])
        before, after = (np.diff(bounds).ravel() for bounds in (self.link_bounds, links))
        if any(before[part].any() and not after[part].any() for part in (self.train, self.validation)):
            return False
        self.link_bounds = links
        return True

    def settle(self, config: RunConfig) -> RunConfig:
        return dataclasses.replace(config, window=self.graph.window, stride=self.graph.stride)

    def items_a_batch(self, config: RunConfig) -> int:
        return 1

    def links_after(self, step: int) -> slice:
        return slice(*self.link_bounds[step].tolist())

    def open_ended(self) -> Self:
        """With one more test step, which ends at the last snapshot and predicts an empty one."""
        longer, bounds = copy.copy(self), self.graph.bounds
        nothing = bounds[-1, [1, 1]]
        longer.graph = dataclasses.replace(self.graph, bounds=np.vstack([bounds, nothing]), cuts=None)
        longer.link_bounds = np.vstack([self.link_bounds, nothing])
        longer.test, longer.links = range(self.test.start, self.test.stop + 1), np.append(self.links, 0)
        longer._standard, longer._placed = np.pad(self._standard, [(0, 1), (0, 0)]), {}
        return longer

    def signals(self, placement: Placement) -> Tensor:
        """[snapshots, nodes × channels], standardised."""
        if placement not in self._placed:
            self._placed[placement] = placement.place(torch.from_numpy(self._standard))
        return self._placed[placement]

    def bytes_to_place(self, placement: Placement) -> int:
        return 0 if placement in self._placed else self._standard.nbytes

    def state_bytes(self, config: RunConfig) -> int:
        """Nothing that placement moves outlives a step."""
        return 0

    def fixed_features(self, dim: int, seed: int) -> np.ndarray:
        """The columns of X that no snapshot changes. Seeded ones let a model tell nodes apart."""
        if self.channels or self.graph.node_features.shape[1]:
            return np.array(self.graph.node_features, np.float32)
        return np.random.default_rng(seed).standard_normal((self.graph.nodes, dim - 1), np.float32)

    def info(self) -> GraphInfo:
        graph, task = self.graph, "signals" if self.channels else "links"
        return GraphInfo(graph.name, graph.fingerprint, graph.nodes, graph.edges, 0, graph.snapshots, task)

    def events_in(self, steps: range) -> int:
        return len(steps) * self.graph.nodes if self.channels else int(self.links[steps].sum())

    def scores_after(self, trained: range, results: Sequence[np.ndarray]) -> Scores:
        """Of the steps that follow, less those that begin within a time that the weights have seen."""
        untied = self.graph.bounds[trained.stop :, 1] >= self.link_bounds[trained[-1], 1]
        return self.task.score(list(compress(results, untied)))

    def trivial_scores(self) -> dict[str, Scores]:
        """What guesses that need no training score on the test steps."""
        if self.channels:
            present, following = (self._standard[self.test.start + i : self.test.stop + i] for i in (0, 1))
            errors = {"last value": following - present, "mean": following}
            return {name: Scores(mse=float(np.mean(error**2))) for name, error in errors.items()}
        return {"seen before": self.task.score(self._seen_before())}

    def _seen_before(self) -> list[np.ndarray]:
        graph = self.graph

        def pairs(src: np.ndarray, dst: np.ndarray) -> np.ndarray:
            low, high = (np.minimum(src, dst), np.maximum(src, dst)) if graph.symmetric else (src, dst)
            return low.astype(np.int64) << 32 | high

        known, first_seen = np.unique(pairs(graph.src, graph.dst), return_index=True)
        logits = []
        for step in self.test:
            part = self.links_after(step)
            candidates = self.sampler.sample(range(part.start, part.stop), 0, EVALUATION_EPOCH)
            asked = pairs(graph.src[part], candidates.T)
            found = np.searchsorted(known, asked).clip(max=len(known) - 1)
            logits.append((known[found] == asked) & (first_seen[found] < graph.edges_of(step).stop))
        return [seen.astype(np.float32) for seen in logits]


def _standardise(signals: np.ndarray, training: int) -> np.ndarray:
    """Each column by its own mean and deviation in training. One that is constant there is only centred."""
    signals = np.ascontiguousarray(signals, np.float32)  # the result follows it, and kernels know no strides
    mean, deviation = (measure(signals[:training], axis=0, dtype=np.float64) for measure in (np.mean, np.std))
    return (signals - mean.astype(np.float32)) / np.where(deviation > 0, deviation, 1).astype(np.float32)
