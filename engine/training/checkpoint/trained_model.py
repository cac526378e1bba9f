"""A trained model, which can be saved, loaded, and asked about a graph under the user's own ids."""

import dataclasses
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from engine.config import OWN_MODELS, USE_OPTIONS, RunConfig, is_own_model, model_name
from engine.errors import InputError
from engine.graphs.options import ReadOptions
from engine.training.checkpoint import folder as stored
from engine.training.checkpoint.asking import Question
from engine.training.checkpoint.provenance import Provenance
from engine.training.live.live_model import LiveModel
from engine.training.live.state import Facts, LiveState
from engine.training.snapshots.answers import SnapshotAnswers
from engine.training.snapshots.forecast import forecast
from engine.training.snapshots.signal_scales import SignalScales
from engine.training.torch_defaults import torch_defaults
from engine.util.files import expand_user
from engine.util.options import unknown
from engine.util.progress import Progress

_SCALES = "signal scales."
_SWITCHES = ("standalone", "all_new")
_OPTIONS = (*USE_OPTIONS, *ReadOptions.names(), *_SWITCHES, "progress")


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedModel:
    """An event model goes on from its state, where a graph starts after that, and replays any other graph.

    The `options` of a question are reading options, and `device`, `placement`, `kernels`, `threads`,
    `batch_size` and `progress`. With `standalone=True`, a graph is replayed whatever its times.
    """

    config: RunConfig
    trained_on: Provenance
    weights: dict[str, Tensor] = field(repr=False)
    live: LiveModel = field(init=False, repr=False)
    _own_class: type | None = field(init=False, repr=False)
    _stored_states: set[str] = field(init=False, repr=False, default_factory=set)
    """The files that held its state, which it may therefore replace."""

    def __post_init__(self) -> None:
        # A notebook may define another class of that name later.
        object.__setattr__(self, "_own_class", OWN_MODELS.get(self.config.model))
        object.__setattr__(self, "live", LiveModel(self.config, self.trained_on, self.weights))

    @torch_defaults()
    def score(self, graph: Any, **options: Any) -> pd.DataFrame:
        """Each event's probability, in time order, from what came before it. The state stays as it is."""
        question = self._question(graph, options)
        return (
            self._on_snapshots(question).score()
            if self.config.on_snapshots
            else self.live.score(question, keeps=False)
        )

    @torch_defaults()
    def update(self, events: Any, **options: Any) -> pd.DataFrame:
        """As `score`, and the state then advances by those events. `save` with `state=True` stores it."""
        self._require_events("update")
        return self.live.score(self._question(events, options), keeps=True)

    @torch_defaults()
    def embeddings(self, graph: Any = None, *, time: Any = None, **options: Any) -> pd.DataFrame:
        """A row for each node, at a time after the last event; by default, just after."""
        question = self._question(graph, options)
        if self.config.on_snapshots:
            return self._on_snapshots(question).embeddings(time)
        return self.live.embeddings(question, time)

    @torch_defaults()
    def score_links(
        self,
        graph: Any = None,
        sources: Iterable[Any] = (),
        destinations: Iterable[Any] = (),
        *,
        time: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The probability of a link from each source to its destination, at the time of `embeddings`."""
        question = self._question(graph, options)
        if self.config.on_snapshots:
            return self._on_snapshots(question).score_links(sources, destinations, time)
        return self.live.score_links(question, sources, destinations, time)

    @torch_defaults()
    def recommend(
        self,
        graph: Any = None,
        *,
        top: int = 10,
        sources: Iterable[Any] | None = None,
        exclude_seen: bool = False,
        time: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The likeliest next destinations of those sources, or of all, at the time of `embeddings`."""
        self._require_events("recommend")
        _require_count("top", top, 1)
        return self.live.recommend(self._question(graph, options), top, sources, exclude_seen, time)

    @torch_defaults()
    def forecast(self, graph: Any, *, last: int = 0, **options: Any) -> pd.DataFrame:
        """The periods after the signals' end; or, beside the truth, after each of their `last` periods."""
        _require_count("last", last, 0)
        return forecast(self.config, self.trained_on, self.weights, self._question(graph, options), last)

    @torch_defaults()
    def save(self, folder: str | os.PathLike[str], *, state: bool = False, **options: Any) -> None:
        """The weights; with `state`, also the state, which holds ids and events. It replaces a saved model.

        In a run's own checkpoint, it replaces only the state.
        """
        path, live = expand_user(folder), None
        if state:
            self._require_events("keep a state")
            live = self.live.require_state(self._question(None, options))
        with stored.lock_folder(path):
            there = stored.read_manifest(path) if stored.holds_checkpoint(path) else {"files": {}}
            if "training" in there and not (live and self._has_weights(path, there)):
                raise InputError(
                    f"{path} holds a run's checkpoint, which would be lost. Give another folder."
                )
            if "live" in there and not (live and there["files"]["live"] in self._stored_states):
                raise InputError(
                    f"{path} holds a state that would be lost: "
                    + ("this model did not go on from it. Load it again" if live else "pass state=True")
                    + ", or give another folder."
                )
            manifest = there if "training" in there else describe_model(self, path)
            if live:
                facts, arrays = self.live.arrays()
                name = stored.write_tensors(
                    path, "live", {key: torch.from_numpy(each) for key, each in arrays.items()}
                )
                manifest |= {"live": facts._asdict(), "files": manifest["files"] | {"live": name}}
                self._stored_states.add(name)
            stored.commit(path, manifest)

    def read_state(self, folder: Path, manifest: Mapping[str, Any]) -> None:
        if "live" in manifest:
            with stored.reading_checkpoint(folder):
                name = manifest["files"]["live"]
                arrays = {key: each.numpy() for key, each in stored.read_tensors(folder, name).items()}
                widths = (self.trained_on.edge_features, self.trained_on.node_features)
                self.live.start_from(LiveState(self.config, Facts(**manifest["live"]), arrays, widths))
            self._stored_states.add(name)

    def _has_weights(self, folder: Path, manifest: Mapping[str, Any]) -> bool:
        theirs = read_model(folder, manifest).weights
        return theirs.keys() == self.weights.keys() and all(
            each.equal(theirs[name]) for name, each in self.weights.items()
        )

    def _require_events(self, purpose: str) -> None:
        if self.config.on_snapshots:
            raise InputError(
                f"Only an event model can {purpose}, and {self.config.model} learns from snapshots."
            )

    def _on_snapshots(self, question: Question) -> SnapshotAnswers:
        return SnapshotAnswers(self.config, self.trained_on, self.weights, question)

    def _question(self, source: Any, options: dict[str, Any]) -> Question:
        for name in options.keys() - _OPTIONS:
            raise unknown("option", name, _OPTIONS)
        switches = {name: bool(options.pop(name, False)) for name in _SWITCHES}
        progress: Progress = options.pop("progress", None) or (lambda fraction, message: None)
        reading = ReadOptions.take(options)
        if source is None and reading:
            raise InputError("Reading options need a graph to read. Give one, or leave them out.")
        graph = None if source is None else self.trained_on.read(source, reading)
        running = options | {"model": model_name(self._own_class or self.config.model)}
        is_merged = (self.trained_on.reading | reading).get("bipartite") is False
        return Question(
            graph, running, list(getattr(graph, "warnings", ())), progress, **switches, one_id_space=is_merged
        )


def _require_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise InputError(f"--{name} must be a whole number from {least}, not {value!r}.")


def load_model(folder: str | os.PathLike[str], model: Any = None) -> TrainedModel:
    """Open the model in a checkpoint. One of your own needs its class, or "FILE.py:CLASS", as `model`."""
    path = expand_user(folder)
    manifest = stored.read_manifest(path)
    while True:
        try:
            saved = read_model(path, manifest)
            saved = dataclasses.replace(
                saved, config=dataclasses.replace(saved.config, model=own_model(saved.config, model))
            )
            saved.read_state(path, manifest)
            return saved
        except InputError:  # a run that is still going may have replaced the files meanwhile
            before, manifest = manifest, stored.read_manifest(path)
            if manifest == before:
                raise


def describe_model(model: TrainedModel, folder: Path) -> dict[str, Any]:
    """Write its weights, and give the manifest that would commit them."""
    known = model.trained_on
    scales = {
        _SCALES + name: torch.from_numpy(each)
        for name, each in (known.signals._asdict() if known.signals else {}).items()
    }
    files = {"model": stored.write_tensors(folder, "model", model.weights | scales)}
    return {
        "config": asdict(model.config),
        "graph": asdict(dataclasses.replace(known, signals=None)),
        "files": files,
    }


def read_model(folder: Path, manifest: Mapping[str, Any]) -> TrainedModel:
    with stored.reading_checkpoint(folder):
        weights, known = (
            stored.read_tensors(folder, manifest["files"]["model"]),
            Provenance.from_dict(manifest["graph"]),
        )
        if _SCALES + "mean" in weights:
            scales = SignalScales(*(weights.pop(_SCALES + name).numpy() for name in SignalScales._fields))
            known = dataclasses.replace(known, signals=scales)
        return TrainedModel(config=RunConfig(**manifest["config"]), trained_on=known, weights=weights)


def own_model(saved: RunConfig, given: Any) -> str:
    """The model to build. A checkpoint may come from anyone, so it never names the code that is run."""
    name = saved.model.rpartition(":")[2]
    if given is None and not is_own_model(saved.model):
        return saved.model
    if given is None:
        raise InputError(f"The checkpoint is of your own model, {name}. Name it: --model FILE.py:{name}.")
    chosen = str(model_name(given))
    if chosen.rpartition(":")[2] != name:
        raise InputError(f"The checkpoint has --model {name}, not {chosen}.")
    return chosen
