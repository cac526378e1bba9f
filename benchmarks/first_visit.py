"""How long a new user waits for the app's first chart, and for a comparison with nothing compiled."""

import argparse
import statistics
import tempfile
import time

from benchmarks.browser import fresh_app, open_until_first_chart
from benchmarks.common import print_machine


def first_visit() -> tuple[float, float]:
    with (
        tempfile.TemporaryDirectory() as home,
        fresh_app(DGNN_HOME=home, NUMBA_CACHE_DIR=f"{home}/numba") as (page, address),
    ):
        opened = time.perf_counter()
        open_until_first_chart(page, address)
        charted = time.perf_counter()
        page.wait_for_timeout(2000)  # for the server to finish the page
        pressed = time.perf_counter()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text("Measured here").wait_for(timeout=600_000)
        compared = time.perf_counter()
        page.get_by_text("all runs' losses agree").wait_for()
    return charted - opened, compared - pressed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    visits = [first_visit() for _ in range(parser.parse_args().repeats)]
    print_machine("cpu")
    for what, waits in zip(("The first chart", "The comparison"), zip(*visits, strict=True), strict=True):
        print(f"{what}: {statistics.median(waits):.1f} s ({min(waits):.1f} to {max(waits):.1f})")


if __name__ == "__main__":
    main()
