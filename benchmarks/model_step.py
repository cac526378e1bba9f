"""Each event model's training step on Wikipedia, beside a plain eager loop's if it has one."""

import argparse
import dataclasses
import sys
from typing import Any

import numpy as np
import torch

from benchmarks.common import print_machine, wikipedia
from benchmarks.eager_models import Eager
from engine.analysis.compare.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.measure.trial import stretch
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.resolve import resolve

RUNS: dict[str, dict[str, Any]] = {
    "tgn": {},
    "tgn-pair-history": {"pair_history": True},
    "tgn-2-layers": {"layers": 2},
    **{model: {"model": model} for model in ("tgat", "graphmixer", "tpnet", "dygformer")},
}
_WITH_A_LOOP = ("graphmixer", "tpnet", "dygformer")
_CHECKED_STEPS = 4


def measure(name: str, dataset: Dataset, config: RunConfig, steps: int, repeats: int) -> None:
    events, ours = stretch(dataset.train, config.batch_size, steps), build_trainer(dataset, config)
    eager = Eager(ours, events) if name in _WITH_A_LOOP else None
    if eager:
        eager.model.eval()
        with torch.no_grad():
            theirs = eager.logits(slice(events.start, events.start + config.batch_size))[0].cpu().numpy()
        if not np.allclose(ours.evaluate(events[: config.batch_size]).values[0], theirs, atol=1e-4):
            sys.exit(f"Not timing a wrong result: the eager {name} is another function.")
        eager.time()
    checked = events[: _CHECKED_STEPS * config.batch_size]
    plain = build_trainer(
        dataset, dataclasses.replace(config, strategy="serial", kernels="reference", replay="off")
    )
    gap, exact = loss_gap(
        plain.train(checked, 0).values.tolist(), ours.train(events, 0).values[:_CHECKED_STEPS].tolist()
    )
    if not exact:
        sys.exit(f"Not timing a wrong result: the loss gap of {name} is {gap:.1e}.")
    del plain

    ms: list[list[float]] = [[], []]
    for _ in range(repeats):
        # TPNet's walks catch up with the stretch's start outside the clock, as the eager loop's do.
        ours.evaluate(range(events.start - config.batch_size, events.start))
        ours.restart()
        ms[0].append(1e3 * ours.train(events, 0).seconds / ours.batches_in(events))
        ms[1] += [1e3 * eager.time()[0] / ours.batches_in(events)] if eager else []
    print(f"{name}: {typical(ms[0]):.3f} ms a step; loss gap {gap:.0e}", flush=True)
    if eager:
        ratio = speedup(*([1 / one for one in each] for each in ms[::-1]))
        print(
            f"  eager {typical(ms[1]):.2f} ms: {ratio.value:.2f}× ({ratio.low:.2f}–{ratio.high:.2f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--batch-size", type=int, default=200)
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    device = resolve(RunConfig(device=arguments.device)).device
    print_machine(device)
    dataset = Dataset(wikipedia())
    for name in arguments.runs:
        config = RunConfig(device=device, batch_size=arguments.batch_size, **RUNS[name])
        measure(name, dataset, config, arguments.steps, arguments.repeats)


if __name__ == "__main__":
    main()
