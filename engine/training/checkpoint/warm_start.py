"""Starts a run from a trained model's weights."""

from collections.abc import Mapping
from typing import Any

from engine.config import applies
from engine.errors import InputError
from engine.training.checkpoint.provenance import Provenance
from engine.training.checkpoint.trained_model import TrainedModel
from engine.training.trainer import Trainer

_OF_THE_MODEL = (
    *("model", "dim", "heads", "neighbours", "layers", "pair_history", "pair_lag", "model_options"),
    *("time_scale", "decay_time", "snapshots", "window", "stride"),
    *("horizon", "own_history", "convolve_state"),
)
_HEADS = ("scorer.", "pair_scorer.", "classifier.")


def inherited_options(earlier: TrainedModel) -> dict[str, Any]:
    """Those that give its weights their meaning."""
    config = earlier.config
    return {name: getattr(config, name) for name in _OF_THE_MODEL if applies(name, config.model)}


def take_weights(trainer: Trainer, earlier: TrainedModel, graph: Provenance) -> None:
    """A head that only one of the two has is left out, so a classifier may start from a model of links."""
    known = earlier.trained_on
    known.require_like_features(graph)
    for own, theirs in (
        (graph.edge_feature_names, known.edge_feature_names),
        (graph.node_feature_names, known.node_feature_names),
    ):
        if own and theirs and own != theirs:
            raise InputError(
                f"--start-from was trained on the features {', '.join(theirs)}. Give those, in that order."
            )
    if graph.times and known.times and trainer.config.steps is None:
        is_same = graph.times.openings[:1] == known.times.openings[:1]
        if is_same and graph.times.last_in_training < known.times.last_in_training:
            raise InputError(
                f"--start-from was trained on events up to {known.times.last_in_training}, which would now "
                "be evaluated on. Give a --split whose training part reaches that far."
            )
    own_weights: Mapping[str, Any] = trainer.model.state_dict()
    for name in own_weights.keys() | earlier.weights.keys():
        shapes = {getattr(each.get(name), "shape", None) for each in (own_weights, earlier.weights)}
        if len(shapes) > 1 and not (None in shapes and name.startswith(_HEADS)):
            raise InputError(
                f"The weights of --start-from do not fit these options, at {name}. Leave the model's sizes "
                "out."
            )
    trainer.model.load_state_dict(earlier.weights, strict=False)
