"""Damages profiles, and uses each that still opens. For longer: `python -m tests.profile.fuzzing SECONDS`.

A case is known by its number, which seeds it. Anything but a result or a `DgnnError` is a fault.
"""

import copy
import inspect
import io
import json
import math
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from itertools import count
from pathlib import Path
from unittest import mock

import engine
from engine.analysis.contents import read_contents
from engine.cli import explain, predict
from engine.errors import DgnnError
from engine.profile import packed
from tests.evaluation_profiles import made_up_evaluation
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import HOSTILE, made_up_profile, made_up_snapshot_profile, made_up_worker_profile

NUMBERS = (0, 1, -1, 2, 7, 1000, 10**9, 2**53, 2**63 - 1, -(2**63), 0.5, 1e-300, 1e300, math.inf, -math.inf)
TEXTS = ("", " ", "plan", "read/x", "cpu", "x.toml", "a\0b", "x" * 3000, HOSTILE)
CELLS = (*NUMBERS, *TEXTS, None, b"\xff", "[]", "{}", "[" * 5000)
VALUES = (*NUMBERS, *TEXTS, None, True, False, math.nan, 10**400, "\udce9", [], {}, [[]], [0], {"a": 1})
PREDICTIONS = ((None, {}), ("lookahead", {"depth": 2}), ("serial", {}), ("microbatch", {}), ("auto", {}))
SLOW_EXPORTS = (("html", None), ("svg", "timeline"), ("svg", "speedups"), ("pdf", "stages"))
_HANG_SECONDS = 30


def originals(folder):
    """The bytes of sound profiles of every kind."""
    two = {"runs": (("serial", 0), ("lookahead", 1)), "steps": 3}
    made = [
        made_up_profile(**two),
        made_up_snapshot_profile(gpu=None, **two),
        made_up_worker_profile(strategy=["microbatch", "stale"], workers=2),
        made_up_kernel_profile(),
        made_up_evaluation(seeds=(0, 1)),
        stopped := made_up_profile(gpu=None, **two),
    ]
    for run in stopped.runs:  # before its traced pass
        run.spans, run.waits, run.traced_seconds = run.spans[:0], run.waits[:0], None
    for number, profile in enumerate(made):
        profile.save(folder / f"{number}.dgnn")
    with mock.patch.object(packed, "FEWEST_ROWS", 1):
        made[0].save(folder / "packed.dgnn")
    stored = Path(__file__).with_name("format1").glob("*.dgnn")
    return [path.read_bytes() for path in (*sorted(folder.glob("*.dgnn")), *sorted(stored))]


def damage(path, sound, chance):
    """Write a damaged copy of one of the `sound` files, and say what was done."""
    data = bytearray(chance.choice(sound))
    if chance.random() < 0.25:
        path.write_bytes(_changed_bytes(data, chance))
        return "bytes"
    path.write_bytes(data)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        return "; ".join(_change_cells(database, chance) for _ in range(chance.choice((1, 1, 1, 2, 3))))


def _changed_bytes(data, chance):
    if chance.random() < 0.1:
        return data[: chance.choice((chance.randrange(len(data)), 4096 * chance.randrange(8)))]
    used = [place for place, byte in enumerate(data) if byte]
    for place in chance.choices(used, k=chance.choice((1, 1, 2, 8, 64))):
        data[place] = chance.choice((0, 255, data[place] ^ 1 << chance.randrange(8), chance.randrange(256)))
    return data


def _change_cells(database, chance):
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    table = chance.choice(
        [*tables, *[name for name in tables if name in ("runs", "spans", "meta", "packed")] * 2]
    )
    cursor = database.execute(f"SELECT rowid, * FROM {table}")
    if not (rows := cursor.fetchall()):
        return "nothing"
    row, place = chance.choice(rows), chance.randrange(1, len(cursor.description))
    column, old = cursor.description[place][0], row[place]
    where = chance.choice(
        (f"rowid = {row[0]}", f"rowid = {row[0]}", f"rowid >= {row[0]}", f"{column} IS :old")
    )
    new, told = (
        chance.choice(CELLS if chance.random() < 0.3 else TEXTS if isinstance(old, str) else NUMBERS),
        "",
    )
    if isinstance(old, bytes) and len(old) > 100 and chance.random() < 0.9:
        new = _changed_bytes(bytearray(old), chance)
    elif chance.random() < 0.2:
        new = chance.choice(rows)[place]
    elif isinstance(old, str) and old.startswith(("[", "{")) and chance.random() < 0.9:
        with suppress(ValueError, RecursionError):
            document, told = _changed_json(json.loads(old), chance)
            new = json.dumps(document)
    statement = f"DELETE FROM {table}" if chance.random() < 0.1 else f"UPDATE {table} SET {column} = :new"
    with suppress(sqlite3.IntegrityError):
        database.execute(f"{statement} WHERE {where}", {"old": old, "new": new})
    return f"{statement} WHERE {where}, with {told or repr(new)[:40]}"


def _changed_json(value, chance):
    if not isinstance(value, list | dict) or not value or chance.random() < 0.1:
        alike = [other for other in VALUES if isinstance(other, str) == isinstance(value, str)]
        new = copy.deepcopy(chance.choice(alike if chance.random() < 0.7 else VALUES))
        return new, f" = {new!r}"[:40]
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.15:
        del value[key]
        return value, f"[{key}] deleted"
    value[key], told = _changed_json(value[key], chance)
    return value, f"[{key}]{told}"


def use(path, chance, slow_share):
    """Do what the commands do with a file, and say whether it opened."""
    with suppress(DgnnError):
        read_contents(path)
    try:
        profile = engine.load_profile(path)
    except DgnnError:
        return False
    strategy, changes = chance.choice(PREDICTIONS)
    exports = [("nvtxt", None), ("perfetto", None), ("csv", None), ("latex", None)]
    exports += [each for each in SLOW_EXPORTS if chance.random() < slow_share]
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with redirect_stdout(terminal), redirect_stderr(terminal):
        with suppress(DgnnError):
            explain.command(path, against=chance.choice((None, None, "1")), json=chance.random() < 0.5)
        with suppress(DgnnError):
            inspect.unwrap(predict.command)(path, changes, {}, strategy, json=chance.random() < 0.5)
    for format, figure in exports:
        with suppress(DgnnError):
            engine.export(profile, path.with_name("export"), format, figure)
    return True


def run_case(number, sound, folder, slow_share):
    chance, path = random.Random(number), folder / "damaged"
    done = damage(path, sound, chance)
    try:
        return use(path, chance, slow_share)
    except Exception as error:
        error.add_note(f"Case {number}: {done}")
        raise


def _hung(*_):
    raise TimeoutError


def main(seconds, first=0, slow_percent=25):
    signal.signal(signal.SIGALRM, _hung)
    outcomes, faults, end = Counter(), Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as name:
        sound = originals(Path(name))
        for number in count(first):
            if time.monotonic() > end:
                break
            signal.alarm(_HANG_SECONDS)
            try:
                outcomes[
                    "opened" if run_case(number, sound, Path(name), slow_percent / 100) else "refused"
                ] += 1
            except Exception as error:
                ours = [
                    each for each in traceback.extract_tb(error.__traceback__) if "engine" in each.filename
                ]
                place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else "the fuzzer"
                faults[place] += 1
                if faults[place] <= 2:
                    print(place, repr(error)[:120], *getattr(error, "__notes__", ()), flush=True)
    print(f"{outcomes.total() + faults.total():,} cases: {dict(outcomes)}; faults: {dict(faults)}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
