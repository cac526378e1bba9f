"""How long a profile of a million spans takes to save, to load, and to show in Chromium.

python -m benchmarks.large_profile [--spans N] [--no-browser]
"""

import argparse
import dataclasses
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.browser import ROOT, TIMELINES, fresh_app, open_until_first_chart
from engine.instrument.machine import cpu_name, usable_cores
from engine.profile.profile import Profile, load_profile
from engine.profile.run import Run

_PLOT = f"document.querySelector('{TIMELINES} .js-plotly-plot')"
_DRAWN = f"({_PLOT}?.querySelector('.trace.bars') && JSON.stringify({_PLOT}.layout))"


def repeated(run: Run, spans: int) -> Run:
    """The run's stretch over and over, until it has at least this many spans."""
    times, length = -(-spans // len(run.spans)), int(run.spans["end_ns"].max())
    shift = {"span": len(run.spans), "batch": run.steps, "start_ns": length, "end_ns": length}
    copies = pd.concat([run.spans] * times, keys=range(times))
    number = copies.index.get_level_values(0).to_numpy()
    copies = copies.assign(**{name: copies[name] + number * by for name, by in shift.items()})
    return dataclasses.replace(
        run,
        spans=copies.reset_index(drop=True),
        waits=pd.concat([run.waits + copy * len(run.spans) for copy in range(times)], ignore_index=True),
        steps=run.steps * times,
        events=run.events * times,
        seconds=[seconds * times for seconds in run.seconds],
        traced_seconds=times * length / 1e9,
    )


@contextmanager
def timed(what: str, in_this_process: bool = True) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    own = f" ({time.process_time() - cpu:.2f} s of CPU)" * in_this_process
    print(f"{what}: {time.perf_counter() - wall:.2f} s{own}", flush=True)


def time_the_page(home: str) -> None:
    with fresh_app(DGNN_HOME=home) as (page, address):
        open_until_first_chart(page, f"{address}/?profile=recorded/tgn")  # or the latest would open
        page.wait_for_timeout(2000)  # for the server to finish the page
        page.locator(".st-key-profile input").click()
        with _redrawing(page, "Open the profile"):
            page.get_by_role("option", name="large").click()
        for _ in range(3):
            page.wait_for_timeout(2000)
            with _redrawing(page, "Change the window"):
                page.get_by_role("slider", name="Start").first.press("ArrowRight")


@contextmanager
def _redrawing(page: Any, what: str) -> Iterator[None]:
    before = page.evaluate(_DRAWN)
    with timed(what, in_this_process=False):
        yield
        page.wait_for_function(f"before => ({_DRAWN} ?? before) !== before", arg=before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--no-browser", action="store_true")
    options = parser.parse_args()

    profile = load_profile(ROOT / "workbench" / "recorded" / "tgn.dgnn")
    assert isinstance(profile, Profile)
    profile.runs = [repeated(run, options.spans // len(profile.runs)) for run in profile.runs]
    spans, waits = (sum(len(getattr(run, name)) for run in profile.runs) for name in ("spans", "waits"))
    print(
        f"{usable_cores()} cores of {cpu_name()}; {len(profile.runs)} runs, {spans:,} spans, {waits:,} waits"
    )
    with tempfile.TemporaryDirectory() as home:
        path = Path(home, "profiles", "large.dgnn")
        name = Path(home, "names", "large.txt")  # by which the app lists it
        for file in (path, name):
            file.parent.mkdir()
        name.write_text("large")
        with timed("Save"):
            profile.save(path)
        with timed(f"Load {path.stat().st_size / 1e6:.0f} MB"):
            load_profile(path)
        if not options.no_browser:
            time_the_page(home)


if __name__ == "__main__":
    main()
