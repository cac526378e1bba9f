"""How much communication each pipeline hides, between two namespaces whose link is slowed. Run it as root."""

import argparse
import sys
import tempfile
from pathlib import Path

import engine
from benchmarks.common import data_file, print_machine
from benchmarks.namespaces import CannotMakeNamespaces, Machines, two_machines
from engine.analysis.compare.speedups import speedup
from engine.profile.profile import Profile
from engine.profile.run import Run

_SHARE, _TOLERANCE, _TRIES = 1 / 3, 0.03, 4
_COMMUNICATING = ("read", "write", "sync")


def compared(machines: Machines, options: list[str], *strategies: str) -> list[Run]:
    graph = [str(data_file("events", "wikipedia.csv")), "--random-edge-features=172"]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "p.dgnn")
        for result in machines.torchrun(
            "compare", *graph, *options, f"--strategy={','.join(strategies)}", f"--out={out}"
        ):
            if result.returncode:
                sys.exit(result.stderr)
        profile = engine.load_profile(out)
    assert isinstance(profile, Profile)
    return profile.runs


def communication_ms(run: Run) -> float:
    """A step's time in the stages that send, for the worker that came last to each and so waited for none."""
    spans = run.spans[run.spans["stage"].isin(_COMMUNICATING)]
    lengths = (spans["end_ns"] - spans["start_ns"]).groupby([spans["stage"], spans["batch"]])
    return float(lengths.min().sum()) / 1e6 / run.steps


def communication_share(run: Run) -> float:
    assert run.traced_seconds is not None
    return communication_ms(run) * run.steps / 1e3 / run.traced_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", default="2400")
    parser.add_argument("--threads", default="1", help="for each worker")
    parser.add_argument("--steps", default="32")
    parser.add_argument("--repeats", default="5")
    parser.add_argument("--megabits", type=float, default=166, help="the first rate to try")
    given = vars(parser.parse_args())
    megabits = given.pop("megabits")
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    options += ["--device=cpu", "--accuracy-steps=0", "--depth=0,1"]
    try:
        with two_machines() as machines:
            for _ in range(_TRIES):
                machines.slow_link(megabits)
                share = communication_share(compared(machines, [*options, "--repeats=2"], "dedup")[0])
                if abs(share - _SHARE) <= _TOLERANCE:
                    break
                megabits *= share / (1 - share) * (1 - _SHARE) / _SHARE
            machines.slow_link(megabits)
            runs = compared(machines, options, "dedup", "microbatch", "hierarchical", "lookahead")
    except CannotMakeNamespaces as error:
        sys.exit(f"This benchmark needs network namespaces: {error}.")
    if wrong := [run.label for run in runs if run.exact and not run.matches]:
        sys.exit(f"These did not train the model that dedup did: {', '.join(wrong)}")

    dedup, share = runs[0], communication_share(runs[0])
    print_machine("cpu")
    print(f"At {megabits:.0f} Mbit/s, communication is {share:.0%} of dedup's step.")
    rows, gradients = (
        sent / 1e6 / dedup.steps for sent in (dedup.traffic.row_bytes_sent, dedup.traffic.gradient_bytes)
    )
    print(f"A step sends {rows:.2f} MB of rows and {gradients:.2f} MB of gradients.")
    print(f"{'':30} ms a step  hidden (95%)")
    for run in runs:
        ratios = speedup(*([1 / seconds for seconds in each.seconds] for each in (dedup, run)))
        hidden, low, high = ((1 - 1 / ratio) / share for ratio in ratios)
        print(f"{run.label:30} {run.ms_per_step:9.1f}  {hidden:4.0%} ({low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
