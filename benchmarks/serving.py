"""How long a model's answers take on the CPU, with its state loaded, after ever longer histories."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import engine
from benchmarks.cards import generate_payments
from benchmarks.common import print_machine

_DAYS, _FIRST_EVENTS, _REPEATS = (1000, 4000), 20_000, 5


def median_ms(calls: list[Callable[[], Any]]) -> float:
    """The first warms up."""
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def measure(events: int, folder: Path, options: dict[str, Any]) -> str:
    table, _ = generate_payments(events + (1 + _REPEATS) * sum(_DAYS), cards=2000, shops=1000)
    model = engine.train(table[:_FIRST_EVENTS], features="amount", steps=20, device="cpu", **options).model
    model.update(table[_FIRST_EVENTS:events], device="cpu")
    save = median_ms([partial(model.save, folder, state=True)] * 3)
    load, model = median_ms([partial(engine.load_model, folder)] * 3), engine.load_model(folder)
    pairs = table[["card", "shop"]][:50].to_numpy()
    pair = median_ms([partial(model.score_links, None, *ends, device="cpu") for ends in pairs])
    top = median_ms([partial(model.recommend, sources=card, device="cpu") for card, _ in pairs[:20]])
    days = []
    for size in _DAYS:
        firsts, events = range(events, events + (1 + _REPEATS) * size, size), events + (1 + _REPEATS) * size
        days.append(
            median_ms([partial(model.update, table[first:][:size], device="cpu") for first in firsts])
        )
    megabytes = sum(path.stat().st_size for path in folder.glob("live-*")) / 1e6
    return (
        f"a pair {pair:.1f} ms, a top 10 of 1,000 {top:.1f} ms, "
        + ", ".join(f"a day of {size:,} {ms:.0f} ms" for size, ms in zip(_DAYS, days, strict=True))
        + f"; {megabytes:.1f} MB, saved in {save:.0f} ms and loaded in {load:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[60_100, 1_000_100])
    parser.add_argument("--model", default="tgn")
    given = parser.parse_args()
    print_machine("cpu")
    for events in given.events:
        for pair_history in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                found = measure(events, Path(folder), {"model": given.model, "pair_history": pair_history})
            print(f"{events:,} events{', pair history' * pair_history}: {found}", flush=True)


if __name__ == "__main__":
    main()
