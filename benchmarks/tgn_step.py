"""The default TGN training step beside PyG's and TGM's, on one stretch of Wikipedia, in turns."""

import argparse
import dataclasses
import sys

import numpy as np

from benchmarks.common import print_machine, wikipedia
from benchmarks.pyg_tgn import PygTGN
from benchmarks.tgm_tgn import TgmTGN
from engine.analysis.compare.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.measure.trial import stretch
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.resolve import resolve


def measure(dataset: Dataset, config: RunConfig, steps: int, peer_steps: int, repeats: int) -> None:
    events = stretch(dataset.train, config.batch_size, steps)
    ours = build_trainer(dataset, config)
    first_events = events[: peer_steps * config.batch_size]
    peers: dict[str, PygTGN | TgmTGN] = {
        "PyG": PygTGN(dataset.graph, ours.config, first_events),
        "TGM": TgmTGN(dataset.graph, ours.config, first_events),
    }

    # These passes also warm all up.
    plain = build_trainer(
        dataset, dataclasses.replace(config, strategy="serial", kernels="reference", replay="off")
    )
    gap, exact = loss_gap(plain.train(events, 0).values.tolist(), ours.train(events, 0).values.tolist())
    if not exact:
        sys.exit(f"Not timing a wrong result: our loss gap is {gap:.1e}.")
    first_losses = {name: np.mean(peer.time()[1]) for name, peer in peers.items()}

    ms: dict[str, list[float]] = {name: [] for name in ("ours", *peers)}
    for _ in range(repeats):
        ours.restart()
        ms["ours"].append(1e3 * ours.train(events, 0).seconds / ours.batches_in(events))
        for name, peer in peers.items():
            seconds, losses = peer.time()
            if not np.mean(losses) < first_losses[name]:
                sys.exit(f"Not timing a wrong result: {name} does not learn. Its losses are {losses}.")
            ms[name].append(1e3 * seconds / len(losses))
    print(f"batch {config.batch_size}: ours {typical(ms['ours']):.3f} ms a step; loss gap {gap:.0e}")
    for name in peers:
        ratio = speedup([1 / one for one in ms[name]], [1 / one for one in ms["ours"]])
        interval = f"{ratio.low:.2f}–{ratio.high:.2f}"
        print(f"  {name} {typical(ms[name]):.1f} ms: {ratio.value:.2f}× ({interval})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[200])
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--peer-steps", type=int, default=24, help="the peers take only the first so many")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    device = resolve(RunConfig(device=arguments.device)).device
    print_machine(device)
    dataset = Dataset(wikipedia())
    for batch_size in arguments.batch_size:
        config = RunConfig(device=device, batch_size=batch_size)
        measure(dataset, config, arguments.steps, arguments.peer_steps, arguments.repeats)


if __name__ == "__main__":
    main()
