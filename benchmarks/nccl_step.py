"""What being a worker costs: TGN's step on Wikipedia under NCCL at one rank, beside a lone worker's.

Every row passes through an all-to-all, and the gradients through an all-reduce. Nothing crosses a link.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from benchmarks.common import print_machine, wikipedia
from engine.analysis.compare.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.distributed.launch import launch
from engine.graphs.events import EventGraph
from engine.measure.trial import stretch
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.util.progress import Progress


def measure(graphs: list[EventGraph], job: dict[str, Any], _progress: Progress, out: Path) -> None:
    dataset, lines = Dataset(graphs[0]), []
    for size in job["batch_size"]:
        events = stretch(dataset.train, size, min(job["steps"], len(dataset.train) // size))
        both = [
            build_trainer(dataset, RunConfig(device=job["device"], batch_size=size, backend=backend))
            for backend in ("auto", job["backend"])
        ]
        gap, exact = loss_gap(*(trainer.train(events, 0).values.tolist() for trainer in both))
        if not exact:
            sys.exit(f"Not timing a wrong result: the loss gap is {gap:.1e}.")
        ms: list[list[float]] = [[], []]
        for _ in range(job["repeats"]):
            for trainer, times in zip(both, ms, strict=True):
                trainer.restart()
                times.append(1e3 * trainer.train(events, 0).seconds / trainer.batches_in(events))
        ratio = speedup(*ms)
        lines.append(
            f"batch {size}: alone {typical(ms[0]):.3f} ms, as a worker {typical(ms[1]):.3f} ms: "
            f"{ratio.value:.2f}× ({ratio.low:.2f}–{ratio.high:.2f}); loss gap {gap:.0e}"
        )
    out.write_text("\n".join(lines), encoding="utf-8")


def main() -> None:
    from benchmarks.nccl_step import measure  # by a name that the worker can import

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--backend", default="nccl")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[1200, 4800])
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    with launch(measure, 1, [wikipedia()], vars(arguments), lambda *_: None) as result:
        print(result.read_text(encoding="utf-8"))
    print_machine(arguments.device)


if __name__ == "__main__":
    main()
