"""The default TGN training step beside PyG's, on the same batches of Wikipedia, in interleaved rounds."""

import argparse
import dataclasses
import sys

import numpy as np

from benchmarks.common import print_machine, wikipedia
from benchmarks.pyg_tgn import PygTGN
from engine.analysis.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.measure.trial import stretch
from engine.training.dataset import Dataset
from engine.training.resolve import resolve
from engine.training.trainer import Trainer


def measure(dataset: Dataset, config: RunConfig, steps: int, repeats: int) -> None:
    events = stretch(dataset.train, config.batch_size, steps)
    ours = Trainer(dataset, config)
    peer = PygTGN(dataset.graph, ours.config)

    # These passes also warm both up.
    plain = Trainer(
        dataset, dataclasses.replace(config, strategy="serial", kernels="reference", replay="off")
    )
    gap, exact = loss_gap(plain.train(events, 0).values.tolist(), ours.train(events, 0).values.tolist())
    _, peer_losses = peer.time(events)
    if not exact or not np.mean(peer_losses[-5:]) < np.mean(peer_losses[:5]):
        sys.exit(f"Not timing a wrong result: our loss gap is {gap:.1e}, and PyG's losses are {peer_losses}.")

    our_seconds, peer_seconds = [], []
    for _ in range(repeats):
        ours.restart()
        our_seconds.append(ours.train(events, 0).seconds)
        peer_seconds.append(peer.time(events)[0])
    ratio = speedup([1 / s for s in peer_seconds], [1 / s for s in our_seconds])
    per_step = 1e3 / ours.batches_in(events)
    print(
        f"batch {config.batch_size}: ours {typical(our_seconds) * per_step:.3f} ms a step, "
        f"PyG {typical(peer_seconds) * per_step:.1f}; {ratio.value:.2f}× ({ratio.low:.2f}–{ratio.high:.2f}); "
        f"loss gap {gap:.0e}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[200])
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    device = resolve(RunConfig(device=arguments.device)).device
    print_machine(device)
    dataset = Dataset(wikipedia())
    for batch_size in arguments.batch_size:
        measure(dataset, RunConfig(device=device, batch_size=batch_size), arguments.steps, arguments.repeats)


if __name__ == "__main__":
    main()
