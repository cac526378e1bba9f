import csv
import json
import math
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from engine.errors import InputError
from engine.interop.nsight import find_import_nvtxt
from engine.profile.profile import load_profile, profile_kind
from engine.report.export import export
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile


@pytest.fixture
def saved(tmp_path):
    made_up_kernel_profile().save(tmp_path / "kernels.dgnn")
    return tmp_path / "kernels.dgnn"


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    for name, value in vars(wanted).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(found, name), value)
        elif name != "schedules":
            assert getattr(found, name) == value, name


def test_every_field_survives_the_file(tmp_path):
    profile = made_up_kernel_profile()
    profile.schedules[1].error, profile.schedules[1].correct = math.inf, False
    profile.save(tmp_path / "p.dgnn")
    loaded = load_profile(tmp_path / "p.dgnn")
    assert_same(loaded, profile)
    for found, wanted in zip(loaded.schedules, profile.schedules, strict=True):
        assert_same(found, wanted)


def test_a_file_says_its_kind(saved, tmp_path):
    made_up_profile().save(tmp_path / "runs.dgnn")
    assert [profile_kind(saved), profile_kind(tmp_path / "runs.dgnn")] == ["kernels", "compare"]


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE degrees",
        "DELETE FROM schedules",
        "DELETE FROM schedules WHERE name = 'split'",
        "UPDATE schedules SET train_ms = NULL",
        "UPDATE schedules SET speedup = 'fast'",
        "UPDATE loads SET edges = NULL",
        "UPDATE meta SET value = '\"other\"' WHERE key = 'kind'",
        "UPDATE meta SET value = 'null' WHERE key = 'forward_bytes'",
        "UPDATE meta SET value = json_set(value, '$.nodes', 'many') WHERE key = 'graph'",
        "UPDATE meta SET value = json_set(value, '$.model', '*x*') WHERE key = 'config'",
    ],
)
def test_damaged_content_is_refused(saved, damage):
    with closing(sqlite3.connect(saved)) as database, database:
        database.execute(damage)
    with pytest.raises(InputError, match="not a readable profile"):
        load_profile(saved)


def test_text_exports_hold_each_schedules_spans(saved, tmp_path):
    rows = list(csv.DictReader(export(saved, tmp_path / "k.csv").read_text().splitlines()))
    assert [row["label"] for row in rows[::2]] == ["unfused", "node", "pmf", "split"]
    wanted = {"stage": "backward", "start_ns": "500000", "end_ns": "2000000", "model": "gt", "width": "128"}
    assert wanted.items() <= rows[-1].items()

    events = json.loads(export(saved, tmp_path / "k.json").read_text())["traceEvents"]
    (split,) = [event["pid"] for event in events if event["args"].get("name") == "split"]
    slices = [(e["name"], e["ts"], e["dur"]) for e in events if e["ph"] == "X" and e["pid"] == split]
    assert slices == [("forward", 0, 500), ("backward", 500, 1500)]

    text = export(saved, tmp_path / "k.nvtxt").read_text()
    assert text.count("\nRangePush") == 8
    assert 'NameProcess, 5, "5. split"' in text and "RangePop, 2000000, 5, " in text


@pytest.mark.nsight
def test_nsight_converts_it(saved, tmp_path):
    if find_import_nvtxt() is None:
        pytest.skip("needs Nsight's ImportNvtxt")
    assert export(saved, tmp_path / "k.nsys-rep").stat().st_size > 0
