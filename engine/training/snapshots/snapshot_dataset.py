"""A snapshot sequence made ready for training. The runs of a comparison share one."""

import copy
import dataclasses
import functools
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
from engine.training.snapshots.linear_forecasts import fit_start, score_baselines
from engine.training.snapshots.signal_scales import SignalScales, fill_gaps
from engine.training.tasks.metrics import Scores
from engine.training.tasks.task import Forecasting, LinkPrediction

_LEARNING_RATE = 3e-3  # an epoch has far fewer steps than one of events
# Steps come in time order, so a forecaster whose weights could move further would fit only the last hours.
_MOVE_AN_EPOCH = 0.3


class SnapshotDataset:
    """Its items are steps, each named by its last snapshot. A step predicts the snapshot after that."""

    def __init__(self, sequence: SnapshotSequence, snapshots_a_step: int, horizon: int = 1) -> None:
        if horizon > 1 and sequence.signals is None:
            raise InputError(
                f"--horizon is for forecasts, and {sequence.name} has no signals. Add --signals."
            )
        # The split is the same for any length of step, so that their scores can be compared.
        steps = max(1, sequence.snapshots - 1)
        train_end, validation_end = split_counts(steps)
        if min(train_end, sequence.snapshots - 1) < snapshots_a_step + horizon - 1:
            remedy = " or --horizon" * (horizon > 1) + ", or shorten --stride" * bool(sequence.stride)
            raise InputError(
                f"{sequence.name} has {sequence.snapshots} snapshots, too few to train on {snapshots_a_step} "
                f"a step. Lower --snapshots{remedy}."
            )
        # No step forecasts a period of the next part.
        firsts, ends = (snapshots_a_step - 1, train_end, validation_end), (train_end, validation_end, steps)
        self.train, self.validation, self.test = (
            range(first, end + 1 - horizon) for first, end in zip(firsts, ends, strict=True)
        )
        self._take_up(sequence, snapshots_a_step, horizon)
        self.has_enough_times = self._part_links_by_time()
        self.links = np.diff(self.link_bounds).ravel()
        self.sampler = RandomNegatives(sequence.dst, self.link_bounds[train_end - 1, 1])
        self.task: Forecasting | LinkPrediction = LinkPrediction(self.sampler.count)
        self.max_links = 0 if self.channels else int(self.links.max())
        if self.channels:
            self._standardise(SignalScales.of(sequence, train_end + 1), keeps_values=False)
            if not self.events_in(self.train):
                raise InputError(f"The signals of {sequence.name} have no value in their training part.")
        elif not self.links[self.train].any():
            raise InputError(
                f"{sequence.name} has no signals, and no new links to predict in its training part."
            )

    @classmethod
    def for_forecasts(
        cls, sequence: SnapshotSequence, span: int, horizon: int, scales: SignalScales, steps: range
    ) -> Self:
        """Every part is those steps, whose results are the forecasts, even of periods after the last."""
        assert sequence.signals is not None
        dataset, bounds = cls.__new__(cls), np.pad(sequence.bounds, [(0, horizon), (0, 0)], mode="edge")
        signals = np.pad(sequence.signals, [(0, horizon), (0, 0), (0, 0)], constant_values=np.nan)
        dataset._take_up(dataclasses.replace(sequence, bounds=bounds, signals=signals), span, horizon)
        dataset.train = dataset.validation = dataset.test = steps
        dataset.sampler, dataset.max_links = RandomNegatives(sequence.dst, 0), 0
        dataset._standardise(scales, keeps_values=True)
        return dataset

    def _take_up(self, sequence: SnapshotSequence, span: int, horizon: int) -> None:
        self.graph, self.span, self.horizon = sequence, span, horizon
        self.builder, self.link_bounds = SnapshotBuilder(sequence), sequence.link_bounds()
        self.channels = 0 if sequence.signals is None else sequence.signals.shape[2]
        self.inputs = self.targets = np.zeros((0, 0), np.float32)
        self._placed: dict[Placement, tuple[Tensor, Tensor]] = {}

    def _standardise(self, scales: SignalScales, keeps_values: bool) -> None:
        assert self.graph.signals is not None
        self.scales, self.targets = scales, scales.standardise(self.graph.signals)
        self.inputs = fill_gaps(self.targets)
        self.linear_start = functools.cache(functools.partial(fit_start, self))
        self.task = Forecasting(self.horizon, self.channels, self.inputs is not self.targets, keeps_values)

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
        rate = config.learning_rate
        if rate is None:
            is_fitted = self.channels and config.own_history
            rate = (
                min(_LEARNING_RATE, float(f"{_MOVE_AN_EPOCH / len(self.train):.1g}"))
                if is_fitted
                else _LEARNING_RATE
            )
        return dataclasses.replace(
            config, window=self.graph.window, stride=self.graph.stride, learning_rate=rate
        )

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
        longer.test, longer.links = range(self.test.start, self.graph.snapshots), np.append(self.links, 0)
        longer.inputs, longer._placed = np.pad(self.inputs, [(0, self.horizon), (0, 0)]), {}
        longer.targets = longer.inputs
        return longer

    def signals(self, placement: Placement) -> tuple[Tensor, Tensor]:
        """[snapshots, nodes × channels], standardised: as inputs, whose gaps are filled, and as targets."""
        if placement not in self._placed:
            inputs = placement.place(torch.from_numpy(self.inputs))
            targets = (
                inputs if self.targets is self.inputs else placement.place(torch.from_numpy(self.targets))
            )
            self._placed[placement] = inputs, targets
        return self._placed[placement]

    def bytes_to_place(self, placement: Placement) -> int:
        return (
            0 if placement in self._placed else self.inputs.nbytes * (1 + (self.targets is not self.inputs))
        )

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
        if not self.channels:
            return int(self.links[steps].sum())
        is_empty = (
            self.targets is not self.inputs
            and np.isnan(self.targets[steps.start + 1 : steps.stop + self.horizon]).all()
        )
        return 0 if is_empty else len(steps) * self.graph.nodes

    def scores_after(self, trained: range, results: Sequence[np.ndarray]) -> Scores:
        """Of the steps that follow, less those that begin within a time that the weights have seen."""
        if self.channels:  # training's last steps forecast some of the same periods
            return self.task.score(results[self.horizon - 1 :] or results)
        untied = self.graph.bounds[trained.stop :, 1] >= self.link_bounds[trained[-1], 1]
        return self.task.score(list(compress(results, untied)))

    def trivial_scores(self) -> dict[str, Scores]:
        """What guesses that need no training score on the test steps."""
        if self.channels:
            return score_baselines(self)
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
