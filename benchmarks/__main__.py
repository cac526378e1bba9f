"""Reruns every figure in docs/performance.md that belongs to a kind of machine, one after another."""

import argparse
import subprocess
import sys
import time

_ONE_SEED = "accuracy --device cpu --graphs wikipedia.csv --seeds 1 --threads 1"
_ON_WIKIPEDIA = "published tgb --models tgn --graphs wikipedia --patience 3 pair_history=true"
# The options are those with which the published figures were taken.
SUITES = {
    "gpu": (
        "tgn_step --repeats 3 --batch-size 200 600 2000",
        "epoch --batch-size 200",
        "floor",
        "precision",
        "scale",
        "scale --events 100000000 1000000000 --nodes 10000000 --features 0 --steps 2000",
        "disk --steps 256",
        "nccl_step",
        "pipeline",
        "accuracy",
        "accuracy --precision tf32 --graphs wikipedia.csv",
        "accuracy --precision bf16 --graphs wikipedia.csv",
        "model_step",
        "published dyglib --patience 6 epochs=25",
        "published dyglib --graphs wikipedia enron --seeds 1 --patience 4 epochs=12",
        _ON_WIKIPEDIA,
        f"{_ON_WIKIPEDIA} pair_lag=200",
        f"{_ON_WIKIPEDIA} batch_size=2000",
        "published dyglib --models tgn --patience 3 pair_history=true",
        "snapshot_step --repeats 2",
        "snapshot_step --memory",
        "graph_attention",
        "layers",
        "layers --graph github --edge-features 32",
        "layers --graph batched --steps 3",
        "prediction gpu",
        "measurement --steps 96 --repeats 5",
        "advice",
    ),
    "cpu": (
        "tgn_step --device cpu --steps 60 --peer-steps 60 --repeats 8 --batch-size 200 600",
        "epoch --device cpu --batch-size 200 --epochs 2",
        "accuracy --device cpu --seeds 1",
        f"{_ONE_SEED} --strategy dedup --model jodie --epochs 20",
        f"{_ONE_SEED} --strategy dedup --model apan --epochs 60",
        "model_step --device cpu --steps 12",
        f"{_ON_WIKIPEDIA} --seeds 1",
        "disk --limit 1200",
        "worker_traffic",
        "worker_speed --workers 2 --threads 1 --batch-size 1200 --repeats 5",
        "slow_link --repeats 16",
        "snapshot_step --device cpu --nodes 10000 --edges 100000 --snapshots 32",
        "snapshot_accuracy --threads 1",
        "forecast --device cpu",
        "cards --device cpu",
        "serving",
        "graph_attention --device cpu --graphs pubmed github --no-others --no-compiled",
        "layers --device cpu --graph small medium --steps 5",
        "layers --device cpu --graph github --edge-features 32 --steps 1 --repeats 3",
        "gat_accuracy",
        "prediction cpu",
        "measurement --device cpu --batch-size 200",
        "measurement --device cpu --batch-size 200 --budget 30",
        "first_visit",
        "large_profile",
        "trace_size",
        "reading",
        "reading --parquet",
    ),
    "cores": ("prediction workers --repeats 3",),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", choices=SUITES, help="`cores` needs 16 of them")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these benchmarks of the suite")
    parser.add_argument("--list", action="store_true", help="print the commands, and run none")
    arguments = parser.parse_args()
    commands = [command.split() for command in SUITES[arguments.suite]]
    if strangers := set(arguments.only or ()) - {name for name, *_ in commands}:
        parser.error(f"the suite has no {', '.join(sorted(strangers))}; see --list")
    failed = []
    for name, *options in commands:
        if arguments.only and name not in arguments.only:
            continue
        print(f"$ python -m benchmarks.{name}", *options, flush=True)
        if not arguments.list:
            start = time.monotonic()
            if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=False).returncode:
                failed.append(name)
            print(f"({time.monotonic() - start:.0f} s)\n", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
