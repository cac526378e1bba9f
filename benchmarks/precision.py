"""What tensor cores gain on TGN's step, and how far they move its losses."""

import argparse
import sys
from typing import Any

import engine
from benchmarks.common import print_machine, wikipedia
from engine.config import PRECISIONS

_LARGEST_GAP = 0.01
_OPTIONS: dict[str, Any] = {"strategy": "lookahead", "depth": 0, "steps": 96, "counters": "off"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, nargs="+", default=[200, 2000])
    graph, sizes = wikipedia(), parser.parse_args().batch_size
    print_machine("cuda")
    for batch_size in sizes:
        for run in engine.compare(graph, precision=PRECISIONS, batch_size=batch_size, **_OPTIONS).runs:
            if run.loss_gap is None or run.loss_gap > _LARGEST_GAP:
                sys.exit(f"Not reporting a wrong result: the loss gap of {run.label} is {run.loss_gap}.")
            print(
                f"batch {batch_size}, {run.config.precision}: {run.ms_per_step:.3f} ms a step, "
                f"{run.speedup:.2f}× ({run.speedup_low:.2f}–{run.speedup_high:.2f}); "
                f"loss gap {run.loss_gap:.0e}; AP {run.ap:.4f} after {run.ap_steps} steps"
            )


if __name__ == "__main__":
    main()
