import dataclasses
import math
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.profile.database import FORMAT_VERSION
from engine.profile.profile import load_profile
from tests.profiles import HOSTILE, made_up_profile
from tests.support import ROOT


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "run.dgnn"
    made_up_profile().save(path)
    return path


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def reloaded(profile, folder):
    profile.save(folder / "again.dgnn")
    return load_profile(folder / "again.dgnn")


def assert_same(actual, expected):
    assert {**vars(actual), "runs": None} == {**vars(expected), "runs": None}
    for ours, theirs in zip(actual.runs, expected.runs, strict=True):
        for name, value in vars(theirs).items():
            if isinstance(value, pd.DataFrame):
                pd.testing.assert_frame_equal(getattr(ours, name), value, check_exact=True)
            else:
                assert (getattr(ours, name), type(getattr(ours, name))) == (value, type(value)), name


@pytest.mark.parametrize("gpu", ["Made-up GPU", None])
def test_everything_comes_back(tmp_path, gpu):
    profile = made_up_profile(gpu=gpu)
    assert_same(reloaded(profile, tmp_path), profile)


def test_hostile_text_comes_back(tmp_path):
    labels = [HOSTILE, "'); DROP TABLE runs; --", "1.50", "a\0b"]
    profile = made_up_profile(graph_name=HOSTILE, labels=labels)
    profile.warnings = labels
    assert_same(reloaded(profile, tmp_path), profile)


def test_a_file_name_that_is_not_utf8_can_be_saved(tmp_path):
    name = b"caf\xe9.csv".decode(errors="surrogateescape")
    run = reloaded(made_up_profile(graph_name=name, labels=[name, "b", "c", "d"]), tmp_path).runs[0]
    assert run.graph.name == name
    assert run.label.startswith("caf")


def test_missing_values_and_empty_tables_come_back(tmp_path):
    profile = made_up_profile()
    for run in profile.runs[1:]:
        run.traced_seconds = run.loss_gap = run.matches = run.contended = None
        run.spans, run.waits, run.counters = run.spans[:0], run.waits[:0], run.counters[:0]
    assert_same(reloaded(profile, tmp_path), profile)
    profile.runs = profile.runs[1:]
    assert_same(reloaded(profile, tmp_path), profile)


def test_numpy_scalars_come_back_as_their_values(tmp_path):
    profile = made_up_profile()
    changes = {"matches": np.False_, "steps": np.int64(8), "speedup": np.float32(1.5)}
    traffic = dataclasses.replace(profile.runs[0].traffic, rows_read=np.int64(7))
    profile.runs[0] = dataclasses.replace(
        profile.runs[0], losses=[np.float32(0.5)], traffic=traffic, **changes
    )
    run = reloaded(profile, tmp_path).runs[0]
    assert (run.matches, run.steps, run.speedup, run.losses, run.traffic.rows_read) == (
        False,
        8,
        1.5,
        [0.5],
        7,
    )


def test_a_run_that_diverged_keeps_its_losses(tmp_path):
    profile = made_up_profile()
    profile.runs[1].losses, profile.runs[1].loss_gap = [0.7, math.inf, math.nan], math.inf
    run = reloaded(profile, tmp_path).runs[1]
    np.testing.assert_equal(run.losses, [0.7, math.inf, math.nan])
    assert run.loss_gap == math.inf


def test_a_path_is_not_read_as_a_uri(tmp_path):
    path = tmp_path / "a b?mode=rw#%41 图.dgnn"
    made_up_profile().save(path)
    assert len(load_profile(path).runs) == 4
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_save_leaves_the_old_file(saved):
    before, profile = saved.read_bytes(), made_up_profile()
    profile.runs[-1].spans = profile.runs[-1].spans.drop(columns="lane")
    with pytest.raises(KeyError):
        profile.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_into_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        made_up_profile().save(tmp_path / "missing" / "run.dgnn")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no profile at"):
        load_profile(tmp_path / "missing.dgnn")


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "is empty"), (0.001, "cut short"), (0.5, "cut short"), (0.95, "cut short")]
)
def test_a_truncated_file_is_refused(saved, kept, cause):
    saved.write_bytes(saved.read_bytes()[: int(saved.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"not a readable profile: it .*{cause}"):
        load_profile(saved)


def test_foreign_files_are_refused(tmp_path):
    execute(tmp_path / "other.sqlite", "CREATE TABLE runs (run)")
    with pytest.raises(InputError, match="not written by dgnn"):
        load_profile(tmp_path / "other.sqlite")
    (tmp_path / "graph.csv").write_text("src,dst,time\n" * 100)
    with pytest.raises(InputError, match="not a readable profile"):
        load_profile(tmp_path / "graph.csv")


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE waits",
        "DELETE FROM runs",
        "DELETE FROM meta WHERE key = 'machine'",
        "UPDATE runs SET config = '{'",
        "UPDATE runs SET definition = '[]'",
        "UPDATE runs SET baseline = 9",
        "UPDATE runs SET speedup = 'fast'",
        "UPDATE runs SET label = NULL",
        "UPDATE spans SET start_ns = 'soon'",
        "UPDATE spans SET end_ns = NULL",
        "UPDATE spans SET end_ns = 1e300",
        "UPDATE spans SET stage = NULL",
        "UPDATE spans SET end_ns = start_ns - 1",
        "UPDATE spans SET worker = 7 WHERE span > 0",
        "UPDATE spans SET lane = 'other'",
        "UPDATE runs SET steps = 0",
        "UPDATE runs SET baseline = -1",
        "UPDATE runs SET graph = json_set(graph, '$.nodes', 1e300)",
        "UPDATE runs SET config = json_set(config, '$.batch_sise', 7)",
        "UPDATE runs SET losses = '[\"low\"]'",
        "UPDATE runs SET traffic = json_set(traffic, '$.rows_read', -1)",
        "UPDATE runs SET definition = json_remove(definition, '$.lanes.step')",
        "UPDATE runs SET definition = json_set(definition, '$.edges[0][2]', 1000000000)",
        "UPDATE meta SET value = json_set(value, '$.cores', 'many') WHERE key = 'machine'",
    ],
)
def test_damaged_content_is_refused(saved, damage):
    execute(saved, damage)
    with pytest.raises(InputError, match="not a readable profile"):
        load_profile(saved)


def test_a_refusal_names_the_value_and_its_place(saved):
    execute(saved, "UPDATE runs SET traffic = json_set(traffic, '$.rows_read', -1) WHERE run = 2")
    with pytest.raises(InputError, match=r"its runs\.2\.traffic\.rows_read is -1"):
        load_profile(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    execute(saved, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match="Upgrade"):
        load_profile(saved)


def test_the_query_in_the_manual_works(saved):
    query = (ROOT / "docs" / "profiles.md").read_text(encoding="utf-8").split("```sql")[1].split("```")[0]
    assert ("dedup", "backward", pytest.approx(0.9)) in execute(saved, query)
