"""The bytes that workers send in an epoch of TGN on Wikipedia, as counted at the collectives."""

import argparse
import sys

import engine
from benchmarks.common import wikipedia
from engine.analysis.compare.speedups import loss_gap

RUNS = [("serial", "balanced"), *(("dedup", name) for name in ("range", "modulo", "balanced"))]
RUNS += [("lookahead", "balanced")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--batch-size", type=int, default=4800)
    given = parser.parse_args()
    graph, first = wikipedia(), None
    print("MB in an epoch        rows  fewer  gradients  busiest owner over the mean")
    for strategy, partition in RUNS:
        result = engine.train(
            graph, strategy=strategy, partition=partition, epochs=1, device="cpu", **vars(given)
        )
        first = first or result
        gap, matches = loss_gap(first.losses, result.losses)
        if not matches:
            sys.exit(f"{strategy} did not train the model that serial did: loss gap {gap:.1e}")
        print(
            f"{strategy:9} {partition:8} {result.row_bytes_sent / 1e6:7.1f} "
            f"{first.row_bytes_sent / result.row_bytes_sent:5.1f}× {result.gradient_bytes / 1e6:10.1f}  "
            f"{result.imbalance:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
