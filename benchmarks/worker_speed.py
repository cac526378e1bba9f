"""What each pipeline level adds on several workers, and what they gain over one with the same cores each."""

import argparse
import sys

import engine
from benchmarks.common import print_machine, wikipedia
from engine.analysis.compare.speedups import speedup

STRATEGIES = ["serial", "dedup", "prefetch", "microbatch", "hierarchical", "lookahead"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--threads", type=int, default=4, help="for each worker")
    parser.add_argument("--batch-size", type=int, default=2400)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", help="where to save the profile")
    given = vars(parser.parse_args())
    workers, out = given.pop("workers"), given.pop("out")
    profile = engine.compare(
        wikipedia(), workers=[workers, 1], strategy=STRATEGIES, depth=1, accuracy_steps=0, **given
    )
    if out:
        profile.save(out)
    runs = profile.runs
    if wrong := [run.label for run in runs if run.exact and not run.matches]:
        sys.exit(f"These did not train the model that serial did: {', '.join(wrong)}")

    print_machine(runs[0].config.device)
    print(f"{workers} workers{'':30} ms a step  over serial (95%)   over one worker")
    for several, one in zip(runs[: len(runs) // 2], runs[len(runs) // 2 :], strict=True):
        gain = speedup(*([1 / seconds for seconds in run.seconds] for run in (one, several)))
        name = (
            several.label.partition(",")[0] + f", {several.config.chunks} chunks" * several.definition.chunked
        )
        print(
            f"{name:39} {several.ms_per_step:9.1f}  {several.speedup:4.2f} ({several.speedup_low:4.2f}–"
            f"{several.speedup_high:4.2f})    {gain.value:4.2f} ({gain.low:4.2f}–{gain.high:4.2f})"
        )


if __name__ == "__main__":
    main()
