"""Test AP of the default TGN, with one random negative an event, on graphs without edge features."""

import argparse

import numpy as np

import engine
from benchmarks.common import print_machine, real_graph

EPOCHS = {"CollegeMsg.txt.gz": 15, "wikipedia.csv": 8}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name, epochs in EPOCHS.items():
        graph = real_graph(name)
        results = [
            engine.train(graph, epochs=epochs, seed=seed, device=arguments.device)
            for seed in range(arguments.seeds)
        ]
        scores = np.array([result.test_ap for result in results])
        print(
            f"{graph.name}, {epochs} epochs: {np.mean(scores):.4f} (each seed: {np.round(scores, 4)})",
            flush=True,
        )
    print_machine(results[0].config.device)


if __name__ == "__main__":
    main()
