"""Workers train and rank as one does, with whatever a model has planned for it."""

import functools
import json
from dataclasses import asdict, replace
from unittest import mock

import numpy as np
import pytest

from engine.distributed.rank import is_main_rank
from engine.training.events import negatives
from engine.training.tasks import metrics
from engine.training.train import train
from tests.distributed.tasks import in_workers, join_as_asked, once
from tests.training.helpers import SMALL, VARIANTS, random_graph

# Training's last batch has three events, which leaves the second worker none.
GRAPH = random_graph(events=176, nodes=20, node_features=2)
RUNS = {
    "two layers": {"eval_negatives": "all", "strategy": "microbatch", "chunks": 2},
    "pair history": {"eval_negatives": "historical", "model": "apan"},
    "tgat": {"eval_negatives": 9, "pair_history": True, "placement": "host"},
    "graphmixer": {"withhold": 0.1, "strategy": "serial"},
    "dygformer": {"eval_negatives": "inductive"},
    "tpnet": {"eval_negatives": "all", "strategy": "prefetch"},
    "labels": {},
}


def score_with_ties(logits, plain=metrics.ap_and_auc):
    """A random negative may be the true destination, and rounding would then decide their order."""
    return plain(np.where(np.abs(logits - logits[0]) < 2e-6, logits[0], logits))


def outcome(graph, name, **options):
    options = SMALL | VARIANTS.get(name, {}) | RUNS[name] | {"learning_rate": 1e-4} | options
    if name == "labels":
        graph = replace(graph, labels=(np.arange(graph.events) % 3 - 1).astype(np.int8), positive="1")
    with mock.patch.object(metrics, "ap_and_auc", score_with_ties):
        result = train(graph, epochs=1, **options)
    return {"losses": result.losses, "scores": [asdict(result.best), asdict(result.test)]}


def every_run(graphs, job, _progress, out):
    join_as_asked(job)
    negatives._NEIGHBOURS_A_ROUND = 1
    outcomes = {name: outcome(graphs[0], name, **job["options"]) for name in RUNS}
    if is_main_rank():
        out.write_text(json.dumps(outcomes))


@functools.cache
def lone_outcomes():
    return {name: outcome(GRAPH, name) for name in RUNS}


@once
def outcomes(backend):
    """Both replay, the CPU by rehearsal."""
    lone_outcomes()  # first, or each worker would compile the same kernels
    options = {"backend": backend, "device": "cuda" if backend == "nccl" else "cpu"}
    return in_workers(every_run, 2, GRAPH, options=options, rehearse=True, share_a_gpu=backend == "nccl")


@pytest.mark.parametrize("backend", ["gloo", pytest.param("nccl", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", RUNS)
def test_workers_train_and_evaluate_as_one_does(name, backend):
    got, expected = outcomes(backend)[name], lone_outcomes()[name]
    np.testing.assert_allclose(got["losses"], expected["losses"], rtol=0, atol=1e-5)
    for scores, alone in zip(got["scores"], expected["scores"], strict=True):
        assert scores["mrr"] == pytest.approx(alone["mrr"], abs=1e-6)
        assert scores == pytest.approx(alone, abs=0.005)
