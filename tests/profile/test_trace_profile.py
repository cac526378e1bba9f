import csv
import json
import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest

import engine
from engine.errors import InputError
from engine.instrument.colours import STAGE_COLOURS, span_colour
from engine.interop.nsight import find_import_nvtxt, find_nsys
from engine.profile import database, packed
from engine.profile.trace_profile import HOST_KINDS
from tests.profiles import made_up_profile
from tests.support import ROOT
from tests.traces import LOOP, made_up_trace

TANGLED = [("step", 0, 100, {"batch": 3}), ("=load", 0, 40), ("late", 60, 150), ("last", 70, 100)]


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.fixture(scope="module")
def loop():
    return engine.import_trace(LOOP)


@pytest.fixture(params=["tables", "packed"])
def saved(request, loop, tmp_path, monkeypatch):
    if request.param == "packed":
        monkeypatch.setattr(packed, "FEWEST_ROWS", 1)
    loop.save(tmp_path / "loop.dgnn")
    return tmp_path / "loop.dgnn"


def test_everything_comes_back(loop, saved):
    for name, value in vars(engine.load_profile(saved)).items():
        assert (
            value.equals(vars(loop)[name]) if isinstance(value, pd.DataFrame) else value == vars(loop)[name]
        )


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE spans SET parent = span",
        "UPDATE spans SET end_ns = -1",
        "UPDATE spans SET kind = 'other'",
        "DELETE FROM kernels",
        "DELETE FROM spans WHERE span = 3",
        "ALTER TABLE spans DROP COLUMN lane",
        "ALTER TABLE spans RENAME TO old; CREATE VIEW spans AS SELECT * FROM old",
    ],
)
def test_damage_is_refused(saved, damage):
    execute(saved, damage)
    with pytest.raises(InputError, match="not a readable profile"):
        engine.load_profile(saved)


def test_a_packed_copy_is_read_only_while_it_is_sound_and_current(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "FEWEST_ROWS", 1)
    profile, path, queried, query = made_up_profile(), tmp_path / "run.dgnn", [], database.query
    profile.save(path)
    monkeypatch.setattr(database, "query", lambda *given: queried.append(given[3]) or query(*given))
    assert engine.load_profile(path).runs[2].spans.equals(profile.runs[2].spans)
    assert queried == ["snapshots"]  # which is empty
    execute(
        path, "UPDATE spans SET rows = 7; UPDATE packed SET parquet = substr(parquet, 9) WHERE name = 'waits'"
    )
    run = engine.load_profile(path).runs[2]
    assert set(run.spans["rows"]) == {7} and run.waits.equals(profile.runs[2].waits)


def test_a_packed_copy_that_would_outgrow_the_file_is_passed_over(loop, tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "FEWEST_ROWS", 1)
    loop.save(tmp_path / "loop.dgnn")
    forged = loop.spans.assign(stage="x" * 10_000).to_parquet(index=False)
    execute(tmp_path / "loop.dgnn", f"UPDATE packed SET parquet = x'{forged.hex()}' WHERE name = 'spans'")
    assert engine.load_profile(tmp_path / "loop.dgnn").spans.equals(loop.spans)


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b"\x05stage\x15\x02", b"\x05stage\x15\x01"), (b"\x25\x02\x18\x04span", b"\x25\x00\x18\x04span")],
    ids=["codec", "levels"],
)
def test_a_packed_copy_whose_footer_would_abort_pyarrow_is_passed_over(
    loop, tmp_path, monkeypatch, sound, damaged
):
    monkeypatch.setattr(packed, "FEWEST_ROWS", 1)
    loop.save(path := tmp_path / "loop.dgnn")
    with closing(sqlite3.connect(path)) as connection, connection:
        (copy,) = connection.execute("SELECT parquet FROM packed WHERE name = 'spans'").fetchone()
        assert sound in copy
        connection.execute(
            "UPDATE packed SET parquet = ? WHERE name = 'spans'", [copy.replace(sound, damaged)]
        )
    assert engine.load_profile(path).spans.equals(loop.spans)


def test_exports_nest_and_part_what_overlaps(tmp_path):
    profile = made_up_trace(*TANGLED)
    events = json.loads(engine.export(profile, tmp_path / "t.json").read_text())["traceEvents"]
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    own = [event for event in events if event.get("cat") in HOST_KINDS]
    assert [(event["name"], lanes[event["tid"]], event["args"]) for event in own] == [
        ("step", "main", {"batch": 3}),
        ("=load", "main", {}),
        ("last", "main", {}),
        ("late", "main (overlap 2)", {}),
    ]
    rows = csv.DictReader(engine.export(profile, tmp_path / "t.csv").read_text().splitlines())
    assert [(row["stage"], row["batch"]) for row in rows][:2] == [("step", "3"), ("'=load", "")]


@pytest.mark.nsight
def test_nsight_reads_back_nested_and_overlapping_ranges(tmp_path):
    if not (find_nsys() and find_import_nvtxt()):
        pytest.skip("needs nsys and Nsight's ImportNvtxt")
    report, dump = engine.export(made_up_trace(*TANGLED), tmp_path / "t.nsys-rep"), tmp_path / "t.jsonl"
    subprocess.run([find_nsys(), "export", "-t", "json", "-o", dump, report], check=True, capture_output=True)
    ranges = [
        json.loads(line)["NvtxtEvent"]["Nvtx"]
        for line in dump.read_bytes().splitlines()
        if b'"NvtxtEvent"' in line
    ]
    found = {(each["Text"], int(each["Timestamp"]), int(each["EndTimestamp"])) for each in ranges}
    assert found >= {("step, batch 3", 0, 100), *TANGLED[1:]}
    assert engine.explain(made_up_trace(*TANGLED)).verdict in {text for text, *_ in found}


def test_any_name_has_a_lasting_colour():
    assert (span_colour("embed"), span_colour("load")) == (STAGE_COLOURS["embed"], "#F0E442")


def test_the_query_in_the_manual_works(saved):
    query = (ROOT / "docs" / "profiles.md").read_text(encoding="utf-8").split("```sql")[2].split("```")[0]
    with closing(sqlite3.connect(saved)) as connection:
        assert ("load", "memcpy Host-to-Device", 0.693692) in connection.execute(query).fetchall()
