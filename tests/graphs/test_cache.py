"""A large graph is parsed once, and nothing that happens to the cache changes what is read."""

import dataclasses
import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from engine.errors import InputError
from engine.graphs import cache
from engine.graphs.load import load_graph
from tests.graphs.saving import put

TEXT = "src,dst,time,amount\n" + "".join(f"é{row % 7},n{row % 5},{-row},{row}\n" for row in range(2000))


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("DGNN_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(cache, "LEAST_BYTES", 0)
    return lambda: sorted((tmp_path / "home" / "parsed").iterdir())


@pytest.fixture
def path(tmp_path):
    return put(tmp_path, {"g.csv": TEXT})


def is_mapped(graph):
    return isinstance(graph.src.base, np.memmap)


def assert_same(first, second):
    np.testing.assert_equal(dataclasses.asdict(first), dataclasses.asdict(second))


@pytest.mark.parametrize(
    "options", [{"features": "amount"}, {"random_edge_features": 2}, {"columns": "snapshot=amount"}, None]
)
def test_the_second_read_maps_the_same_graph(tmp_path, options):
    path = put(tmp_path, {"g.csv": TEXT if options else "5 7\n7 9\n"})
    first, second = (load_graph(path, **options or {}) for _ in range(2))
    assert (is_mapped(first), is_mapped(second), second.node_ids.dtype) == (False, True, first.node_ids.dtype)
    assert_same(first, second)
    second.src[0] = 1
    assert_same(first, load_graph(path, **options or {}))


@pytest.mark.parametrize("ids", [["a", 1], [1, "a"], [2**70, 1]])
def test_ids_that_the_cache_cannot_hold_still_load(tmp_path, ids):
    path = put(tmp_path, {"g.json": json.dumps({"edges": [[0, 1]], "X": [[1, 2], [3, 4]], "node_ids": ids})})
    assert load_graph(path).node_ids.tolist() == ids


def test_any_change_is_read_afresh(path, tmp_path, monkeypatch):
    load_graph(path)
    assert load_graph(path, rows=5).events == 5
    status = path.stat()
    path.write_text(TEXT.replace("n0", "n9"), encoding="utf-8")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "n9" in load_graph(path).node_ids
    for value in (1, 2):
        np.save(tmp_path / "e.npy", matrix := np.full(2000, value))
        for given in (matrix, tmp_path / "e.npy"):
            assert load_graph(path, edge_features=given).edge_features[0] == value
    monkeypatch.setattr(cache, "_reader_version", lambda: "next")
    assert not is_mapped(load_graph(path))


@pytest.mark.parametrize("name", ["edges.npy", "ml_g.npy", "ml_g.csv"])
def test_a_file_that_is_edited_through_an_open_map_is_read_afresh(tmp_path, name):
    """Only the first write to a page changes the file's times."""
    rows = "".join(f"{row},1,2,{row},0,{row}\n" for row in range(20_000))
    path = put(tmp_path, {"ml_g.csv": ",u,i,ts,label,idx\n" + rows})
    options = {"edge_features": tmp_path / name} if name == "edges.npy" else {}
    if is_text := name == path.name:
        mapped, at = np.memmap(path, np.uint8, "r+"), path.read_bytes().index(b",2,10000,") + 1
    else:
        mapped, at = np.lib.format.open_memmap(tmp_path / name, "w+", np.float64, (20_000,)), 10_000
    for digit in (3, 4, 5):
        mapped[at] = ord(str(digit)) if is_text else digit
        graph = load_graph(path, **options)
        assert (graph.node_ids[graph.dst] if is_text else graph.edge_features[:, 0])[10_000] == digit
    assert is_mapped(load_graph(path, **options))


def test_the_readers_version_covers_its_sub_folders(monkeypatch):
    monkeypatch.setattr(cache, "checksum", lambda path: path.parent.name)
    assert {"graphs", "formats", "columns"} <= set(cache._reader_version.__wrapped__())


def test_a_few_rows_of_a_long_file_do_not_wait_for_its_checksum(path, monkeypatch):
    monkeypatch.setattr(cache, "checksum", lambda path: pytest.fail("the whole file was read"))
    assert load_graph(path, rows=5).events == 5


def test_features_that_appear_beside_the_file_are_noticed(tmp_path):
    path = put(tmp_path, {"ml_g.csv": ",u,i,ts,label,idx\n0,1,2,5,0,1\n"})
    load_graph(path)
    np.save(tmp_path / "ml_g.npy", [0, 7])
    assert load_graph(path).edge_features.tolist() == [[7]]


@pytest.mark.parametrize("name", ["src.npy", "facts.json", "ids.arrow", ".contents.json"])
def test_a_damaged_entry_is_rebuilt(path, entries, name):
    expected = load_graph(path)
    file = entries()[0] / name
    whole = file.read_bytes()
    for content in (whole[:-4] + bytes([whole[-4] ^ 1]) + whole[-3:], b"", None):
        file.unlink() if content is None else file.write_bytes(content)
        assert_same(expected, load_graph(path))
        assert file.read_bytes() == whole and len(entries()) == 1


def test_a_full_disk_or_a_bad_home_loses_only_the_cache(path, entries, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", full)
    assert (load_graph(path).events, entries()) == (2000, [])
    monkeypatch.setenv("DGNN_HOME", str(path))
    assert load_graph(path).events == 2000


def test_jobs_that_race_leave_one_entry(path, entries):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: load_graph(path).fingerprint, range(8)))) == 1
    assert len(entries()) == 1 and is_mapped(load_graph(path))


def test_the_longest_unused_entry_goes_unless_it_is_mapped(path, entries, monkeypatch):
    monkeypatch.setenv("DGNN_CACHE_GB", "110e-6")  # two entries

    def cached(rows):
        found = is_mapped(load_graph(path, rows=rows))
        for entry in entries():  # a day passes
            used = entry / ".contents.json"
            os.utime(used, (0, used.stat().st_mtime - 86_400))
        return found

    assert [cached(rows) for rows in (2000, 1999, 2000, 1998, 2000, 1999)] == [0, 0, 1, 0, 1, 0]
    held = load_graph(path, rows=2000).times[5:]
    assert [cached(rows) for rows in (1997, 1996, 1995, 2000)] == [0, 0, 0, 1]
    del held
    assert [cached(rows) for rows in (1997, 1996, 2000)] == [0, 0, 0]
    assert len(entries()) == 2


def test_without_locks_an_entry_used_today_stays(path, entries, monkeypatch):
    def no_locks(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(cache.FileLock, "acquire", no_locks)
    monkeypatch.setenv("DGNN_CACHE_GB", "56e-6")
    assert [is_mapped(load_graph(path, rows=rows)) for rows in (2000, 1999, 1999, 2000)] == [0, 0, 0, 1]


def test_what_a_killed_job_left_is_removed_after_a_day(path, entries, tmp_path):
    put(tmp_path, {"home/parsed/.old/entry/src.npy": "", "home/parsed/.new/entry/src.npy": ""})
    os.utime(tmp_path / "home/parsed/.old", (0, 0))
    load_graph(path)
    assert [entry.name for entry in entries() if entry.name.startswith(".")] == [".new"]


def test_the_size_can_be_zero_but_not_nonsense(path, tmp_path, monkeypatch):
    monkeypatch.setenv("DGNN_CACHE_GB", "0")
    assert load_graph(path).events == 2000 and not (tmp_path / "home").exists()
    monkeypatch.setenv("DGNN_CACHE_GB", "big")
    with pytest.raises(InputError, match="DGNN_CACHE_GB must be a number"):
        load_graph(path)
