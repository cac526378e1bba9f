"""Forecasts the speeds on Los Angeles' highways, 3 periods ahead from the last 12."""

import argparse

import numpy as np

import engine
from benchmarks.common import data_file, print_machine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--convolve-state", action="store_true")
    options = vars(parser.parse_args())
    seeds = range(options.pop("seeds"))
    graph = engine.load_graph(
        data_file("signals", "los_adj.csv.gz"), signals=data_file("signals", "los_speed.csv.gz")
    )
    results = [
        engine.train(graph, model="tgcn", snapshots=12, horizon=3, seed=seed, **options) for seed in seeds
    ]
    mae, rmse = np.array([[result.test_mae, result.test_rmse] for result in results]).T
    print(f"tgcn: test MAE {mae.mean():.3f} {mae.round(3)}, RMSE {rmse.mean():.3f} {rmse.round(3)}")
    for name, scores in results[0].trivial.items():
        print(f"{name}: {scores}")
    print_machine(results[0].config.device)


if __name__ == "__main__":
    main()
