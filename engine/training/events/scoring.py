"""From a batch's roots to its logits, and on to its loss or its ranks."""

from typing import cast

import torch
from torch import Tensor, nn

from engine.errors import InputError
from engine.models.event_model import EventModel, Pairs, Roots, scores_pairs
from engine.nn.linear import Linear
from engine.nn.pair_scorer import PairScorer
from engine.plan.candidates import Sampler
from engine.plan.parts import Plan
from engine.plan.ranking import FIRST_RANKED
from engine.training.tasks.task import LinkPrediction, Task


def add_layers(model: EventModel, task: Task, node_features: int, pair_scorer_pool: int | None) -> EventModel:
    """Those that the engine calls itself. A user's model may not have taken their names, nor misshapen φ."""
    kind, given, fused = type(model), model.frequencies, model.fused
    width = kind.time_width or model.dim
    if not isinstance(given, Tensor) or (given.shape, given.dtype) != ((width,), torch.float32):
        option = "`time_width`" if kind.time_width else "--dim"
        raise InputError(
            f"`frequencies` of {kind.__name__} must be a float32 tensor of {width}, as {option} is."
        )
    given.data = given.data.contiguous()
    head: dict[str, nn.Module]
    if isinstance(task, LinkPrediction):
        head = {} if scores_pairs(kind) else {task.head: task.build_head(model.dim, fused)}
    else:
        head, pair_scorer_pool = (
            {task.head: task.build_head(1 if scores_pairs(kind) else 2 * model.dim, fused)},
            None,
        )
    layers = {
        **head,
        "node_projection": Linear(node_features, model.dim, fused=fused) if node_features else None,
        **({"pair_scorer": PairScorer(pair_scorer_pool, fused=fused)} if pair_scorer_pool else {}),
    }
    for name, layer in layers.items():
        if hasattr(model, name):
            raise InputError(
                f"{kind.__name__} defines `{name}`, which is the name of a layer that the engine adds and "
                "calls itself. Give it another name. To score links your own way, define `score_pairs`."
            )
        model.add_module(name, layer)
    return model


def require_shape(model: EventModel, method: str, result: object, *shape: int) -> Tensor:
    """Kernels would read a user's result of another shape or type out of bounds."""
    wanted = (shape, torch.float32, model.frequencies.device.type)
    got = (tuple(result.shape), result.dtype, result.device.type) if isinstance(result, Tensor) else result
    if not isinstance(result, Tensor) or got != wanted:
        raise InputError(f"`{method}` of {type(model).__name__} must return a tensor of {wanted}, not {got}.")
    return result


def score_batch(model: EventModel, roots: Roots, plan: Plan, sampler: Sampler) -> Tensor:
    """In training the loss, and otherwise the logits, [candidates, events]."""
    weights, history = plan.seeds.weight, plan.pairs.history
    logits = _score_embedded(model, roots, Pairs(len(weights), sampler.count, plan.pairs.shared))
    if len(history):
        pair_scorer = cast(PairScorer, model.pair_scorer)
        of_pairs = pair_scorer(history if model.training else history[: sampler.count])
        logits = logits + of_pairs[: sampler.count]
    if not model.training:
        return logits
    loss = require_shape(model, "link_loss", model.link_loss(logits, weights))
    if len(history):
        loss = loss.add(pair_scorer.ranking_loss(of_pairs, plan.pairs.present, weights), alpha=sampler.count)
    return loss


def _score_embedded(model: EventModel, roots: Roots, pairs: Pairs) -> Tensor:
    events, count = pairs.events, pairs.destinations * pairs.events
    if scores_pairs(type(model)):
        return require_shape(model, "score_pairs", model.score_pairs(roots, pairs), count).reshape(-1, events)
    embeddings = require_shape(model, "embed", model.embed(roots), len(roots.memory), model.dim)
    one_source = len(embeddings) == events + count
    ends = embeddings.split([events, count]) if one_source else pairs.ends(embeddings)
    return model.get_submodule("scorer")(*ends).view(-1, events)


def rank_round(logits: Tensor, present: Tensor) -> Tensor:
    """One round's part of three sums: the two logits that AP takes, and the negatives above the true one.

    A tie counts a half. A logit that is not a number counts against the model.
    """
    true, negatives = logits[0], logits[FIRST_RANKED:]
    below = (negatives < true).float() + (negatives <= true)
    above = ((1 - below / 2) * present[FIRST_RANKED:]).sum(dim=0, keepdim=True)
    return torch.cat([logits[:FIRST_RANKED] * present[1], above])
