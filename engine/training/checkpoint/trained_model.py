"""A trained model, which can be saved, loaded, and asked about a graph under the user's own ids."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from engine.config import OWN_MODELS, USE_OPTIONS, RunConfig, is_own_model, model_name
from engine.errors import InputError
from engine.graphs.options import ReadOptions
from engine.training.checkpoint import folder as stored
from engine.training.checkpoint.inference import Inference, inference
from engine.training.checkpoint.provenance import Provenance
from engine.training.torch_defaults import torch_defaults
from engine.util.files import expand_user
from engine.util.options import unknown
from engine.util.progress import Progress


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedModel:
    """It keeps no node memory: each question replays the graph that it is given, from the first event.

    The `options` of a question are reading options, and `device`, `placement`, `kernels`, `threads` and
    `batch_size`. With `standalone=True`, the graph need not begin with the model's events.
    """

    config: RunConfig
    trained_on: Provenance
    weights: dict[str, Tensor] = field(repr=False)
    _own_class: type | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # A notebook may define another class of that name later.
        object.__setattr__(self, "_own_class", OWN_MODELS.get(self.config.model))

    @torch_defaults()
    def score(self, graph: Any, *, progress: Progress | None = None, **options: Any) -> pd.DataFrame:
        """Each event's probability, in time order, from what came before it."""
        return self._on(graph, options).score(progress or (lambda fraction, message: None))

    @torch_defaults()
    def embeddings(self, graph: Any, *, time: Any = None, **options: Any) -> pd.DataFrame:
        """A row for each node, at a time after the graph's last event; by default, just after."""
        return self._on(graph, options).embeddings(time)

    @torch_defaults()
    def score_links(
        self,
        graph: Any,
        sources: Iterable[Any],
        destinations: Iterable[Any],
        *,
        time: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The probability of a link from each source to its destination, at the time of `embeddings`."""
        return self._on(graph, options).score_links(sources, destinations, time)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Without the state that resuming needs. It replaces a saved model, but never a run's checkpoint."""
        path = expand_user(folder)
        with stored.lock_folder(path):
            if stored.holds_checkpoint(path) and "training" in stored.read_manifest(path):
                raise InputError(
                    f"{path} holds a run's checkpoint, which would be lost. Give another folder."
                )
            commit_model(self, path, {}, None)

    def _on(self, graph: Any, options: dict[str, Any]) -> Inference:
        standalone = bool(options.pop("standalone", False))
        for name in options.keys() - {*USE_OPTIONS, *ReadOptions.names()}:
            raise unknown("option", name, (*USE_OPTIONS, *ReadOptions.names(), "standalone"))
        reading = {name: value for name, value in options.items() if name not in USE_OPTIONS}
        running = {name: value for name, value in options.items() if name in USE_OPTIONS}
        running["model"] = self._own_class or self.config.model
        graph = self.trained_on.read(graph, reading)
        return inference(self.config, self.trained_on, self.weights, graph, running, standalone)


def load_model(folder: str | os.PathLike[str], model: Any = None) -> TrainedModel:
    """Open the model in a checkpoint. One of your own needs its class, or "FILE.py:CLASS", as `model`."""
    path = expand_user(folder)
    manifest = stored.read_manifest(path)
    while True:
        try:
            saved = read_model(path, manifest)
            break
        except InputError:  # a run that is still going may have replaced the files meanwhile
            before, manifest = manifest, stored.read_manifest(path)
            if manifest == before:
                raise
    config = dataclasses.replace(saved.config, model=own_model(saved.config, model))
    return dataclasses.replace(saved, config=config)


def commit_model(
    model: TrainedModel, folder: Path, states: Mapping[str, str], training: Mapping[str, Any] | None
) -> None:
    files = {"model": stored.write_tensors(folder, "model", model.weights), **states}
    manifest = {"config": asdict(model.config), "graph": asdict(model.trained_on), "files": files}
    stored.commit(folder, manifest | ({"training": training} if training else {}))


def read_model(folder: Path, manifest: Mapping[str, Any]) -> TrainedModel:
    with stored.reading_checkpoint(folder):
        return TrainedModel(
            config=RunConfig(**manifest["config"]),
            trained_on=Provenance.from_dict(manifest["graph"]),
            weights=stored.read_tensors(folder, manifest["files"]["model"]),
        )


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
