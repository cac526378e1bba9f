"""A trained forecaster's answer for a table, which may have grown, or hold only its latest periods."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.node_names import NodeNames
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.split import split_counts
from engine.training.checkpoint.asking import Question, answer, answering_config, loaded_trainer
from engine.training.checkpoint.provenance import Provenance
from engine.training.snapshots.signal_scales import SignalScales, hash_ids
from engine.training.snapshots.snapshot_dataset import SnapshotDataset


def forecast(
    trained: RunConfig, trained_on: Provenance, weights: Mapping[str, Tensor], question: Question, last: int
) -> pd.DataFrame:
    """From the table's end; or, beside the truth, from each of the `last` periods before that."""
    sequence, span, horizon = question.graph, trained.snapshots, trained.horizon
    if not any(name.startswith("forecaster.") for name in weights):
        raise InputError(
            "This model was not trained on signals, so it has no forecast. Train one with --signals."
        )
    if not isinstance(sequence, SnapshotSequence) or sequence.signals is None:
        raise InputError("A forecast needs signals to go on from. Give them with --signals.")
    if sequence.snapshots < span + bool(last):
        raise InputError(f"The model reads {span} periods, and the signals have only {sequence.snapshots}.")
    sequence, scales = _fit(sequence, trained_on, question.warnings)
    end = sequence.snapshots - 1
    steps = range(max(span - 1, end - last), end) if last else range(end, end + 1)
    dataset = SnapshotDataset.for_forecasts(sequence, span, horizon, scales, steps)
    trainer = loaded_trainer(
        dataset, dataclasses.replace(answering_config(trained, question), cache=0), weights
    )
    values = np.stack(trainer.evaluate(steps).batches).reshape(len(steps), horizon, *scales.mean.shape)
    node, channel, step, ahead = (
        axis.ravel() for axis in np.indices((*scales.mean.shape, len(steps), horizon))
    )
    columns = {"node": NodeNames.of(sequence).ids[node]}
    if dataset.channels > 1:
        columns["channel"] = np.array(sequence.channel_names or range(dataset.channels))[channel]
    columns |= {
        "ahead": 1 + ahead,
        "value": (values * scales.deviation + scales.mean)[step, ahead, node, channel],
    }
    if last:
        assert dataset.graph.signals is not None
        columns["period"] = steps.start + step + 1 + ahead
        columns["truth"] = dataset.graph.signals[columns["period"], node, channel]
    return answer(columns, question)


def _fit(
    sequence: SnapshotSequence, trained_on: Provenance, warnings: list[str]
) -> tuple[SnapshotSequence, SignalScales]:
    """The table's nodes with training's scales."""
    assert sequence.signals is not None
    given, known = Provenance.of(sequence, {}, hashed="whole"), trained_on.signals
    if known is None:
        trained_on.require_same(given, "A forecaster of format 1 kept no scale of its signals")
        return sequence, SignalScales.of(sequence, split_counts(sequence.snapshots - 1)[0] + 1)
    trained_on.require_like_features(given)
    if sequence.signals.shape[2] != known.mean.shape[1]:
        raise InputError(
            f"The model forecasts {known.mean.shape[1]} signal(s) a node, and the table has "
            f"{sequence.signals.shape[2]}."
        )
    if (
        sequence.period
        and len(known.period)
        and not math.isclose(sequence.period, known.period[0], rel_tol=0.01)
    ):
        raise InputError(
            f"The model's periods are {known.period[0]:g} long, and the table's {sequence.period:g}. "
            "Resample it."
        )
    trained_as = pd.Index(known.nodes).get_indexer(hash_ids(sequence))
    is_new = trained_as < 0
    if is_new.all() or (sequence.node_ids is None and sequence.nodes != len(known.nodes)):
        raise InputError(
            f"The table's {sequence.nodes:,} nodes are not the model's {len(known.nodes):,}. Give them "
            "training's ids."
        )
    if sequence.by_position and sequence.nodes == len(known.nodes) and not is_new.any():
        # The matrix has training's order, even if the table's columns have moved.
        order = np.argsort(trained_as)
        ids = None if sequence.node_ids is None else sequence.node_ids[order]
        if given.fingerprint != trained_on.fingerprint and (order != np.arange(len(order))).any():
            moved: dict[str, Any] = {
                "signals": sequence.signals[:, order],
                "node_features": sequence.node_features[order],
                "node_ids": ids,
            }
            sequence, trained_as = dataclasses.replace(sequence, **moved), trained_as[order]
    own = SignalScales.of(sequence, sequence.snapshots)
    if is_new.any():
        warnings.append(f"{is_new.sum():,} node(s) are new to the model, and are scaled by their own values.")
    mean, deviation = (
        np.where(is_new[:, None], getattr(own, name), getattr(known, name)[trained_as])
        for name in ("mean", "deviation")
    )
    return sequence, own._replace(mean=mean, deviation=deviation)
