"""The simulator's error, on workloads that set none of its constants; and how near `auto` is to the best."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import engine
from benchmarks.common import print_machine, real_graph
from engine.analysis.simulate.predict import predict
from engine.profile.profile import Profile
from engine.profile.run import Run

_OWN = Path(__file__).parents[1] / "examples" / "early_write.toml"
_GRID: dict[str, Any] = {"strategy": ["dedup", "prefetch", "lookahead", _OWN, "auto"], "depth": [0, 1, 3]}
_COLLEGE, _EMAIL = "CollegeMsg.txt.gz", "email-Eu-core-temporal.txt.gz"
# A graph, its random edge features, and the options.
SUITES: dict[str, list[tuple[str, int | None, dict[str, Any]]]] = {
    "gpu": [
        (_EMAIL, 256, {"batch_size": 1000, "placement": "host", "steps": 64}),
        (_COLLEGE, 32, {"model": "jodie", "batch_size": 400, "steps": 64}),
        (_EMAIL, None, {"model": "tgcn", "dim": 32, "steps": 32}),
        (_COLLEGE, 64, {"batch_size": 300, "replay": "off", "steps": 16}),
    ],
    "cpu": [
        (_EMAIL, 256, {"batch_size": 300, "placement": "host"}),
        (_COLLEGE, 32, {"model": "jodie", "batch_size": 1000}),
        (_EMAIL, None, {"model": "tgcn", "dim": 32}),
    ],
    "workers": [
        (
            _EMAIL,
            128,
            {"workers": [1, 2, 4, 8], "threads": 2, "batch_size": 1600, "steps": 8, "depth": 1}
            | {"strategy": ["dedup", "prefetch", "lookahead"]},
        )
    ],
}


def errors(profile: Profile, graph: Any, base: Run, runs: list[Run]) -> Iterator[float]:
    """The simulator is given the base run alone."""
    alone = Profile(runs=[base], machine=profile.machine, created=profile.created, command="", warnings=[])
    for run in runs:
        changes = {name: getattr(run.config, name) for name in ("strategy", "depth", "workers")}
        predicted = predict(alone, graph=graph, **changes).ms_per_step
        print(f"    {run.label:32} measured {run.ms_per_step:8.3f}  predicted {predicted:8.3f}", flush=True)
        yield predicted / run.ms_per_step - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--out", type=Path, help="a folder in which to save the profiles")
    given = parser.parse_args()
    device = "cuda" if given.suite == "gpu" else "cpu"
    print_machine(device)
    found: dict[str, list[float]] = {"From dedup with as many workers": [], "From dedup with one worker": []}
    alike, from_one = found.values()
    for number, (name, features, options) in enumerate(SUITES[given.suite]):
        graph = real_graph(name, features)
        profile = engine.compare(
            graph, **_GRID | options, device=device, repeats=given.repeats, counters="off"
        )
        if given.out:
            profile.save(given.out / f"{given.suite}-{number}.dgnn")
        if not all(run.matches for run in profile.runs):
            sys.exit("Not reporting a wrong result: a run's losses differ from dedup's.")
        print(graph.name, options)
        grid = [run for run in profile.runs if not run.label.startswith("auto")]
        for base in (run for run in grid if run.strategy == "dedup"):
            others = [run for run in grid if run.config.workers == base.config.workers and run is not base]
            alike += errors(profile, graph, base, others)
        from_one += errors(profile, graph, grid[0], [run for run in grid if run.config.workers > 1])
        best = min(grid, key=lambda run: run.ms_per_step)
        for auto in (run for run in profile.runs if run not in grid):
            print(
                f"    {auto.label} over the best: {auto.ms_per_step / best.ms_per_step:.3f} of {best.label}"
            )
    for title, values in found.items():
        if values:
            sizes = np.abs(values)
            print(
                f"{title}: {len(values)} runs, median error {np.median(sizes):.1%}, worst {max(sizes):.1%}, "
                f"signed mean {np.mean(values):+.1%}"
            )


if __name__ == "__main__":
    main()
