"""How far a comparison can be trusted: its false alarms, the slowdowns that it finds, and tracing's cost."""

import argparse
import time
from collections import Counter

from benchmarks.common import print_machine, wikipedia
from engine.analysis.compare.headline import verdict
from engine.analysis.compare.speedups import speedup
from engine.config import MeasureConfig, RunConfig
from engine.measure.rounds import Planned, Rounds
from engine.training.events.dataset import Dataset
from engine.training.resolve import resolve
from engine.training.stages import Stages

_PLANTED = 0.10
_TRACED_PASSES = 20


def slow_down(stages: Stages) -> None:
    """From now on each pass, while its clock runs, spins for a further share of the time that it took."""
    begin, end, started = stages.begin, stages.end, 0.0

    def timed_begin(items: range, epoch: int, replay: bool) -> None:
        nonlocal started
        begin(items, epoch, replay)
        started = time.perf_counter()

    def late_end(batches: int) -> None:
        end(batches)
        until = started + (1 + _PLANTED) * (time.perf_counter() - started)
        while time.perf_counter() < until:
            pass

    vars(stages).update(begin=timed_begin, end=late_end)


def compare(planned: dict[int, Planned], method: MeasureConfig) -> Rounds:
    """As `dgnn compare` does, but the last run is slowed once it is built."""
    rounds = Rounds(planned, method, lambda fraction, message: None, None)

    def slow_the_last(_: bool) -> None:
        if not (last := rounds.trials[max(planned)]).timed:
            slow_down(last.trainer.stages)

    rounds.on_round = slow_the_last
    rounds.measure()
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, default=600)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--budget", type=float, default=MeasureConfig().budget)
    parser.add_argument("--tries", type=int, default=20)
    given = parser.parse_args()
    config = resolve(RunConfig(device=given.device, batch_size=given.batch_size, steps=given.steps))
    print_machine(config.device)
    dataset = Dataset(wikipedia())
    planned = dict.fromkeys(range(3), Planned(dataset, config, ""))
    verdicts: dict[str, Counter[str]] = {"Against itself": Counter(), f"{_PLANTED:.0%} slower": Counter()}
    repeats = []
    for _ in range(given.tries):
        rounds = compare(planned, MeasureConfig(repeats=given.repeats, budget=given.budget, counters="off"))
        _, *others = rounds.runs().values()
        repeats.append(len(others[0].seconds))
        for counts, run in zip(verdicts.values(), others, strict=True):
            counts[verdict(run)] += 1
    base = rounds.trials[0]
    print(f"{given.tries} comparisons of {min(repeats)} to {max(repeats)} passes of {base.steps} steps")
    for title, counts in verdicts.items():
        print(f"{title}: {', '.join(f'{word} {count}' for word, count in counts.most_common())}")

    rates: dict[bool, list[float]] = {False: [], True: []}
    for traced in (False, True) * (1 + _TRACED_PASSES):
        base.trainer.restart()
        rates[traced].append(1 / base.trainer.train(base.items, 0, traced=traced).seconds)
    ratio = speedup(rates[True][1:], rates[False][1:])  # the first traced pass captures its graphs
    print(f"Tracing adds {ratio.value - 1:.1%} to a step ({ratio.low - 1:.1%} to {ratio.high - 1:.1%}).")


if __name__ == "__main__":
    main()
