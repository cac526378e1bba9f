"""Test scores of the snapshot models on real data, beside PyG's layers and guesses that need no training."""

import argparse
from typing import Any

import numpy as np

import engine
from benchmarks.common import data_file, print_machine
from benchmarks.pyg_snapshots import PygSnapshots
from engine.config import RunConfig
from engine.models.specs import SNAPSHOT_MODELS
from engine.training.build import build_trainer
from engine.training.datasets import Datasets
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.tasks.metrics import Scores

GRAPHS = {
    "CollegeMsg": ("events", "CollegeMsg.txt.gz"),
    "chickenpox": ("snapshots", "chickenpox.json"),
    "england_covid": ("snapshots", "england_covid.json"),
}


def peer_scores(datasets: Datasets, config: RunConfig) -> Scores:
    """From the same first weights, and likewise at the best validation epoch."""
    dataset = datasets[config]
    assert isinstance(dataset, SnapshotDataset)
    peer = PygSnapshots(dataset, config, build_trainer(dataset, config).model.state_dict())
    best = test = Scores()
    for epoch in range(config.epochs):
        peer.train(dataset.train, epoch)
        validation = peer.scores(dataset.validation)
        if epoch == 0 or validation.beats(best):
            best, test = validation, peer.scores(dataset.test)
    return test


def shown(scores: list[Scores]) -> str:
    values = np.array([score.ap if score.mse is None else score.mse for score in scores])
    return f"{values.mean():.3f} ({values.min():.3f}–{values.max():.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--dim", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    options: dict[str, Any] = {name: getattr(given, name) for name in ("device", "threads", "dim", "epochs")}
    for name in given.graphs:
        datasets = Datasets(data_file(*GRAPHS[name]))
        for model in SNAPSHOT_MODELS:
            runs = [engine.train(datasets.graph, model=model, seed=s, **options) for s in range(given.seeds)]
            if model == SNAPSHOT_MODELS[0]:
                measure = "AP" if runs[0].test_mse is None else "MSE"
                print(f"{name}: test {measure}, the mean and range of {given.seeds} seeds")
                for guess in runs[0].trivial:
                    print(f"  {guess:12} {shown([run.trivial[guess] for run in runs])}")
            ours = shown([Scores(ap=run.test_ap, mse=run.test_mse) for run in runs])
            peer = shown([peer_scores(datasets, run.config) for run in runs])
            print(f"  {model:12} {ours}   PyG {peer}", flush=True)
    print_machine(runs[0].config.device)


if __name__ == "__main__":
    main()
