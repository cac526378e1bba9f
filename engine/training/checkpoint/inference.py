"""Runs trained weights over a graph, on the same stages that trained them."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.chosen_split import parse_time
from engine.graphs.events import EventGraph
from engine.graphs.load import require_events
from engine.graphs.node_names import NodeNames
from engine.graphs.snapshots import SnapshotSequence
from engine.models.event_model import scores_pairs
from engine.models.find import find_model
from engine.training.build import build_trainer
from engine.training.checkpoint.provenance import Provenance
from engine.training.datasets import AnyDataset, Datasets
from engine.training.device import on_device
from engine.training.events.dataset import Dataset
from engine.training.events.event_stages import EventStages
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.snapshots.snapshot_stages import SnapshotStages
from engine.training.tasks.task import LinkPrediction
from engine.training.trainer import Trainer
from engine.util.progress import Progress

# Scores are exact whichever strategy trained the model, and the machine is chosen afresh.
_AFRESH = ("depth", "chunks", "workers", "partition", "backend", "device", "precision", "replay", "threads")
_PASSES = 20
_UNCHECKED = (
    "The model is of checkpoint format 1, which kept neither its times nor its features' names, so this "
    "graph's unit, history and order of features could not be checked. Resuming its run once adds them."
)


class Inference(ABC):
    def __init__(
        self, config: RunConfig, weights: Mapping[str, Tensor], graph: EventGraph | SnapshotSequence
    ) -> None:
        self._config, self._weights, self._names = config, weights, NodeNames(graph)
        self._warnings = list(graph.warnings)

    @abstractmethod
    def score(self, progress: Progress) -> pd.DataFrame: ...

    @abstractmethod
    def _embed(self, time: Any) -> Tensor:
        """On the host, since with host placement they may not fit on the device."""

    @abstractmethod
    def _score_next(self, src: np.ndarray, dst: np.ndarray, time: Any) -> np.ndarray: ...

    def embeddings(self, time: Any) -> pd.DataFrame:
        return self._frame(self._embed(time).numpy(), self._names.index())

    def score_links(self, sources: Iterable[Any], destinations: Iterable[Any], time: Any) -> pd.DataFrame:
        src, dst = self._names.pairs(sources, destinations)
        return self._table(src, dst, {}, self._score_next(src, dst, time) if len(src) else np.empty((1, 0)))

    def _trainer(self, dataset: AnyDataset, **changes: Any) -> Trainer:
        trainer = build_trainer(dataset, dataclasses.replace(self._config, **changes))
        try:
            trainer.model.load_state_dict(self._weights)
        except RuntimeError as error:
            raise InputError(f"The saved weights do not fit the model as it is now: {error}") from error
        return trainer

    def _table(
        self, src: np.ndarray, dst: np.ndarray, when: dict[str, Any], logits: np.ndarray
    ) -> pd.DataFrame:
        # In 64 bits, so that confident scores stay apart.
        scores, ids = torch.from_numpy(logits[0]).double().sigmoid().numpy(), self._names.ids
        return self._frame({"source": ids[src], "destination": ids[dst], **when, "score": scores})

    def _frame(self, data: Any, index: pd.Index | None = None) -> pd.DataFrame:
        frame = pd.DataFrame(data, index)
        frame.attrs["warnings"] = self._warnings
        return frame


class _OnEvents(Inference):
    def __init__(self, config: RunConfig, weights: Mapping[str, Tensor], dataset: Dataset) -> None:
        super().__init__(config, weights, dataset.graph)
        self._dataset, self._graph = dataset, dataset.graph

    def score(self, progress: Progress) -> pd.DataFrame:
        graph = self._graph
        progress(0, "Compiling and warming up")
        trainer = self._trainer(self._dataset)
        length = trainer.batch_size * math.ceil(trainer.batches_in(range(graph.events)) / _PASSES)
        logits = _in_passes(trainer, range(graph.events), length, progress)
        return self._table(graph.src, graph.dst, {"time": graph.times}, logits)

    def _embed(self, time: Any) -> Tensor:
        if scores_pairs(find_model(self._config.model)[0]):
            raise InputError(
                f"{self._config.model} scores each pair as a whole, so a node has no embedding of its own."
            )
        nodes, sources = np.arange(self._graph.nodes), []
        trainer, probes = self._probe(nodes, nodes, time, remembered=self._graph.events)
        with _scorer(trainer).register_forward_pre_hook(
            lambda _, ends: sources.append(ends[0].to("cpu", copy=True))
        ):
            trainer.evaluate(probes)
        return torch.cat(sources)[: len(nodes)]

    def _score_next(self, src: np.ndarray, dst: np.ndarray, time: Any) -> np.ndarray:
        # The next event would join the last batch, if that has room, and see the memory that it does.
        events = self._graph.events
        trainer, probes = self._probe(src, dst, time, remembered=events - events % self._config.batch_size)
        return trainer.evaluate(probes).values

    def _probe(self, src: np.ndarray, dst: np.ndarray, time: Any, remembered: int) -> tuple[Trainer, range]:
        """Put events of one time after the graph's. They will leave no trace, and see so many in memory."""
        graph, elapsed = self._graph, self._graph.elapsed()
        when = np.nextafter(elapsed[-1], np.inf)
        if time is not None:
            when = max(when, float(_later_time(graph, time) - graph.times[0]))
        probed = dataclasses.replace(
            graph,
            src=np.concatenate([graph.src, src], dtype=np.int32),
            dst=np.concatenate([graph.dst, dst], dtype=np.int32),
            times=np.concatenate([elapsed, np.full(len(src), when)]),
        )
        trainer = self._trainer(Dataset(probed, graph.events), replay="off")
        assert isinstance(trainer.stages, EventStages)
        if remembered and trainer.stages.has_state:
            trainer.evaluate(range(remembered))
        trainer.stages.hold_memory(remembered)
        return trainer, range(graph.events, probed.events)


class _OnSnapshots(Inference):
    def __init__(self, config: RunConfig, weights: Mapping[str, Tensor], dataset: SnapshotDataset) -> None:
        super().__init__(config, weights, dataset.graph)
        self._dataset = dataset

    def score(self, progress: Progress) -> pd.DataFrame:
        dataset, graph = self._dataset, self._dataset.graph
        progress(0, "Compiling and warming up")
        trainer = self._trainer(dataset.open_ended())
        _scorer(trainer)
        steps = range(dataset.train.start, dataset.test.stop)
        logits = _in_passes(trainer, steps, len(trainer.dataset.test), progress)
        links = np.r_[tuple(map(dataset.links_after, steps))]
        when = {"snapshot": np.repeat(np.array(steps) + 1, dataset.links[steps])}
        return self._table(graph.src[links], graph.dst[links], when, logits)

    def _embed(self, time: Any) -> Tensor:
        return self._after_the_last(time)[1]

    def _score_next(self, src: np.ndarray, dst: np.ndarray, time: Any) -> np.ndarray:
        trainer, embeddings = self._after_the_last(time)
        with torch.no_grad():
            return _scorer(trainer).cpu()(embeddings[src.tolist()], embeddings[dst.tolist()]).numpy()

    def _after_the_last(self, time: Any) -> tuple[Trainer, Tensor]:
        if time is not None:
            raise InputError("A snapshot model embeds nodes after its last snapshot. Leave the time out.")
        trainer = self._trainer(self._dataset.open_ended(), replay="off")
        assert isinstance(trainer.stages, SnapshotStages)
        trainer.evaluate(trainer.dataset.test[-1:])
        with on_device(trainer.config):
            return trainer, trainer.stages.embeddings().cpu()


def inference(
    trained: RunConfig,
    trained_on: Provenance,
    weights: Mapping[str, Tensor],
    graph: Any,
    running: Mapping[str, Any],
    standalone: bool,
) -> Inference:
    afresh = {name: getattr(RunConfig, name) for name in _AFRESH}
    config = dataclasses.replace(trained, **{**afresh, "strategy": "dedup", **running})
    if not config.on_snapshots:
        graph = trained_on.fit_features(require_events(graph))
        if trained_on.times is None and graph.fingerprint != trained_on.fingerprint and not standalone:
            graph = dataclasses.replace(graph, warnings=(*graph.warnings, _UNCHECKED))
        events = Dataset(graph)
        if trained_on.times and not standalone:
            trained_on.times.require_fit(events)
        return _OnEvents(config, weights, events)
    dataset = Datasets(graph)[config]
    assert isinstance(dataset, SnapshotDataset)
    trained_on.require_same(
        Provenance.of(dataset.graph, {}, hashed="whole"), "A snapshot model knows its nodes by their numbers"
    )
    return _OnSnapshots(config, weights, dataset)


def _later_time(graph: EventGraph, time: Any) -> Any:
    if (time := parse_time(graph, time)) is None or not graph.times[-1] < time < math.inf:
        kinds = "a number, or a date such as 2024-01-31," if graph.in_seconds else "a number"
        raise InputError(f"The time must be {kinds} after the last event's, {graph.times[-1]}.")
    return time


def _scorer(trainer: Trainer) -> torch.nn.Module:
    if not isinstance(trainer.dataset.task, LinkPrediction):
        raise InputError("This model forecasts signals, so it has no scores for links. Ask for embeddings.")
    return trainer.model.get_submodule(LinkPrediction.head)


def _in_passes(trainer: Trainer, items: range, length: int, progress: Progress) -> np.ndarray:
    logits = []
    for start in range(0, len(items), length):
        progress(start / len(items), "Scoring")
        logits.append(trainer.evaluate(items[start : start + length]).values)
    return np.concatenate(logits, axis=1)
