"""Traces for tests: a real export, and made-up ones."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import engine
from engine.profile.run import Machine, table
from engine.profile.trace_profile import TRACE_COLUMNS, TraceProfile
from engine.util.files import home
from tests.mock_gpu import run_steps
from tests.support import ROOT

LOOP = ROOT / "tests" / "report" / "nsight" / "loop.sqlite"
"""Four steps of a small network on an H200, then a CUDA graph; cut down to what `nsys stats` reads."""


def edited_loop(folder, script=""):
    path = shutil.copyfile(LOOP, folder / "loop.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def made_up_trace(*spans):
    """Each span is its stage, start and end, and optionally a dictionary of its other columns."""
    usual = {**dict.fromkeys(TRACE_COLUMNS), "kind": "range", "domain": "", "lane": "main"}
    rows = [
        {
            **usual,
            "span": number,
            "stage": stage,
            "process": 0,
            "start_ns": start,
            "end_ns": end,
            "by_time": 0,
        }
        | dict(*rest)
        for number, (stage, start, end, *rest) in enumerate(spans)
    ]
    return TraceProfile(
        name="made up",
        source="nsight",
        spans=table(TRACE_COLUMNS, [tuple(row.values()) for row in rows]),
        machine=Machine("", 0, None, "", {}),
        created="2026-01-01T00:00:00+00:00",
        command="dgnn import",
        warnings=[],
    )


def loop_with_a_slow_loader():
    """Each of its steps takes 100 ms, and the loader, which has no range, takes 93 of them."""
    stages = [("forward", 0, 5), ("backward", 5, 7)]
    return made_up_trace(
        *[
            (name, (at + start) * 10**6, (at + end) * 10**6)
            for at in range(0, 1000, 100)
            for name, start, end in stages
        ]
    )


def import_mock_trace(step, **options):
    with tempfile.TemporaryDirectory() as folder:
        return engine.import_trace(run_steps(step, **options).save(Path(folder, "mock.json")))


def save_mock_trace(key, step, **options):
    """As one of the app's results."""
    import_mock_trace(step, **options).save(home("profiles") / f"{key}.dgnn")
