"""What deduplication and pipelining each gain on Wikipedia, with state and features in host memory."""

import argparse
import sys

import engine
from benchmarks.common import print_machine, wikipedia
from engine.analysis.timeline.stage_times import overlapped_share, stage_ms
from engine.profile.run import Run

MOVING = ["plan", "fetch", "read", "write"]


def moving_ms(run: Run) -> float:
    """The time that a step spends in the stages which a pipeline can hide."""
    times = stage_ms(run)
    return sum(times[stage] for stage in MOVING)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=10)
    options = vars(parser.parse_args())
    graph, options["counters"] = wikipedia(), "off"
    runs = engine.compare(graph, placement="host", depth=[0, 1, 2, 4], **options).runs
    placed = engine.compare(
        graph, placement=["device", "host"], strategy="lookahead", depth=[0, 1], **options
    ).runs
    if not all(run.matches for run in (*runs, *placed)):
        sys.exit("Not reporting a wrong result: a run's losses differ from its baseline's.")

    dedup = runs[1]
    print_machine(dedup.config.device)
    print(f"{dedup.steps} steps. dedup spends {moving_ms(dedup):.3f} ms of each in {', '.join(MOVING)}.")
    print(f"{'':14} ms a step  speedup (95%)        hidden  overlapped  MB a step")
    for run in runs:
        hidden = (dedup.ms_per_step - run.ms_per_step) / moving_ms(dedup)
        shares = (
            f"{hidden:6.0%}  {overlapped_share(run, MOVING):10.0%}" if run.definition.uses_depth else " " * 18
        )
        print(
            f"{run.label:14} {run.ms_per_step:9.3f}  {run.speedup:5.2f} ({run.speedup_low:5.2f}–"
            f"{run.speedup_high:5.2f})  {shares}  {run.traffic.bytes_moved / 1e6 / run.steps:9.1f}"
        )
    on_device, on_host = placed[0], placed[-1]
    print(
        f"At their default depths, lookahead takes {on_device.ms_per_step:.3f} ms with device placement and "
        f"{on_host.ms_per_step:.3f} with host: {on_host.speedup:.0%} of the speed "
        f"({on_host.speedup_low:.0%}–{on_host.speedup_high:.0%})."
    )


if __name__ == "__main__":
    main()
