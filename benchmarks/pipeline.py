"""What deduplication and pipelining each gain on Wikipedia, with state and features in host memory."""

import argparse
import sys

import numpy as np

import engine
from benchmarks.common import print_machine, wikipedia
from engine.trace.run import Run

MOVING = ["plan", "fetch", "read", "write"]


def moving_ms(run: Run) -> float:
    """The time that a step spends in the stages which a pipeline can hide."""
    spans = run.spans[run.spans["stage"].isin(MOVING)]
    return float((spans["end_ns"] - spans["start_ns"]).sum()) / 1e6 / run.steps


def overlapped(run: Run) -> float:
    """The share of those stages' time, on the timeline, during which a compute stage also runs."""
    moving = run.spans["stage"].isin(MOVING)
    edges = run.spans.loc[~moving, ["start_ns", "end_ns"]].to_numpy()
    busy = np.cumsum(np.diff(edges) * [0, 1])  # compute's total so far, at each of its edges
    start, end = run.spans.loc[moving, ["start_ns", "end_ns"]].to_numpy().T
    covered = np.interp(end, edges.ravel(), busy) - np.interp(start, edges.ravel(), busy)
    return float(covered.sum() / (end - start).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=10)
    options = vars(parser.parse_args())
    runs = engine.compare(wikipedia(), placement="host", depth=[0, 1, 2, 4], counters="off", **options).runs
    if not all(run.matches for run in runs):
        sys.exit("Not reporting a wrong result: a run's losses differ from serial's.")

    dedup = runs[1]
    print_machine(dedup.config.device)
    print(f"{dedup.steps} steps. dedup spends {moving_ms(dedup):.3f} ms of each in {', '.join(MOVING)}.")
    print(f"{'':14} ms a step  speedup (95%)        hidden  overlapped  MB a step")
    for run in runs:
        hidden = (dedup.ms_per_step - run.ms_per_step) / moving_ms(dedup)
        shares = f"{hidden:6.0%}  {overlapped(run):10.0%}" if run.definition.uses_depth else " " * 18
        print(
            f"{run.label:14} {run.ms_per_step:9.3f}  {run.speedup:5.2f} ({run.speedup_low:5.2f}–"
            f"{run.speedup_high:5.2f})  {shares}  {run.traffic.bytes_moved / 1e6 / run.steps:9.1f}"
        )


if __name__ == "__main__":
    main()
