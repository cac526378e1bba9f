"""The time and memory that `dgnn import` and `dgnn explain` take on a large trace of torch.profiler.

python -m benchmarks.trace_size [--events N [N ...]] [--json]

The aim is 30 s and 2 GB for both at a million events, and no more for each further million.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.generated_trace import write_trace
from engine.instrument.machine import cpu_name, usable_cores

_WARM_UP_EVENTS = 50_000


def measure_command(*arguments: str | Path) -> tuple[float, float, float]:
    """Run `dgnn` in a process of its own: its seconds, its seconds of CPU, and its peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "engine", *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"dgnn {arguments[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--json", action="store_true", help="give both commands --json")
    options = parser.parse_args()
    print(f"{usable_cores()} cores of {cpu_name()}")
    with tempfile.TemporaryDirectory() as folder:
        trace, profile = Path(folder, "trace.json"), Path(folder, "trace.dgnn")
        commands: dict[str, list[str | Path]] = {"import": [trace, "--out", profile], "explain": [profile]}
        write_trace(trace, _WARM_UP_EVENTS)
        measure_command("import", *commands["import"])  # Numba compiles once on each machine
        for wanted in options.events:
            events = write_trace(trace, wanted)
            print(f"{events:,} events in {trace.stat().st_size / 1e6:,.0f} MB", flush=True)
            total = 0.0
            for name, arguments in commands.items():
                seconds, cpu, peak = measure_command(name, *arguments, *["--json"] * options.json)
                total += seconds
                print(f"  dgnn {name}: {seconds:.1f} s ({cpu:.1f} s of CPU), {peak:.2f} GB", flush=True)
            size = profile.stat().st_size / 1e6
            print(f"  both: {total / events * 1e6:.1f} s a million events; the profile has {size:,.0f} MB")


if __name__ == "__main__":
    main()
