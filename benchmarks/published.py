"""Test scores under the published protocols, on graphs without edge features.

Validation AP against random negatives chooses each run's epoch. That model then meets the other negatives.
"""

import argparse
import dataclasses
import json
import time
from typing import Any

import numpy as np

import engine
from benchmarks.common import print_machine, real_graph
from engine.graphs.events import EventGraph
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.events.evaluator import EventEvaluator
from engine.training.result import TrainResult

GRAPHS = {"collegemsg": "CollegeMsg.txt.gz", "wikipedia": "wikipedia.csv", "enron": "ml_enron.csv"}
PROTOCOLS: dict[str, tuple[dict[str, Any], str, str]] = {
    "dyglib": ({"withhold": 0.1}, "historical", "ap"),
    "tgb": ({}, "all", "mrr"),
}


def score_again(graph: EventGraph, result: TrainResult, negatives: str, metric: str) -> dict[str, float]:
    """The best epoch's weights, on memory that they have built from the first event."""
    config, dataset = dataclasses.replace(result.config, eval_negatives=negatives), Dataset(graph)
    trainer = build_trainer(dataset, config)
    evaluator = EventEvaluator(dataset, dataclasses.replace(config, withhold=0), {})
    evaluator.attach(trainer)
    trainer.model.load_state_dict(result.model.weights)
    if trainer.stages.has_state:
        trainer.evaluate(dataset.train)
        trainer.evaluate(dataset.validation)
    start = time.perf_counter()
    scores, _ = evaluator.test()
    return {
        f"{metric} against {negatives}": getattr(scores, metric),
        "s to score that": time.perf_counter() - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=PROTOCOLS)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=["collegemsg"])
    parser.add_argument("--models", nargs="+", default=["tgat", "graphmixer", "dygformer", "tpnet"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--patience", type=int, default=20)
    parser.add_argument(
        "options", nargs="*", metavar="NAME=JSON", help="of engine.train, as pair_history=true"
    )
    arguments = parser.parse_intermixed_args()
    options, negatives, metric = PROTOCOLS[arguments.protocol]
    given = {name: json.loads(value) for name, value in (each.split("=") for each in arguments.options)}
    for name in arguments.graphs:
        graph = real_graph(GRAPHS[name])
        for model in arguments.models:
            runs = []
            for seed in range(arguments.seeds):
                result = engine.train(
                    graph, model=model, seed=seed, patience=arguments.patience, **options | given
                )
                epochs = (result.best_epoch or 0) + 1
                ms = (
                    sum(each.ms_per_step for each in result.epochs[:epochs])
                    * len(result.losses)
                    / len(result.epochs)
                )
                figures = {
                    "val ap": result.val_ap,
                    "test ap": result.test_ap,
                    "epochs": epochs,
                    "s of training": ms / 1e3,
                }
                runs.append(figures | score_again(graph, result, negatives, metric))
            print(f"{model} on {name}", *arguments.options)
            for figure in runs[0]:
                values = np.array([run[figure] for run in runs], float)
                print(f"  {figure}: {values.mean():.4f} (each seed: {values.round(4)})", flush=True)
    print_machine(result.config.device)


if __name__ == "__main__":
    main()
