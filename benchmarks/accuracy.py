"""Test AP of an event model, with one random negative an event, on graphs without edge features."""

import argparse

import numpy as np

import engine
from benchmarks.common import print_machine, real_graph

EPOCHS = {"CollegeMsg.txt.gz": 15, "wikipedia.csv": 8}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--graphs", nargs="+", choices=EPOCHS, default=list(EPOCHS))
    parser.add_argument("--model", default="tgn")
    parser.add_argument("--strategy", default="lookahead")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    options = {
        name: getattr(arguments, name) for name in ("device", "model", "strategy", "precision", "threads")
    }
    for name in arguments.graphs:
        graph, epochs = real_graph(name), arguments.epochs or EPOCHS[name]
        results = [
            engine.train(graph, epochs=epochs, seed=seed, **options) for seed in range(arguments.seeds)
        ]
        scores = np.array([result.test_ap for result in results])
        print(
            f"{graph.name}, {epochs} epochs: {np.mean(scores):.4f} (each seed: {np.round(scores, 4)}; "
            f"best epochs: {[(result.best_epoch or 0) + 1 for result in results]})",
            flush=True,
        )
    print_machine(results[0].config.device)


if __name__ == "__main__":
    main()
