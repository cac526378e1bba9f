"""Parquet, archives, folders and pipes; and the limits on what they may hold."""

import gzip
import os
import threading

import pyarrow as pa
import pytest

from engine.errors import InputError
from engine.graphs import limits
from engine.graphs.load import load_graph
from engine.graphs.questions import AmbiguityError
from tests.graphs.saving import EVENTS, GRAPH, as_parquet, put, small_blocks, zipped

TABLE = pa.table({"src": GRAPH.src, "dst": GRAPH.dst, "time": GRAPH.times})
PARQUET = as_parquet(TABLE)
TEXT = "".join(f"{src} {dst} {time}\n" for src, dst, time in EVENTS)
HOLDERS = {
    "parquet under any name": {"g.dat": PARQUET},
    "gzipped parquet": {"g.parquet.gz": gzip.compress(PARQUET)},
    "pandas' index": {"g.pq": as_parquet(TABLE.append_column("__index_level_0__", TABLE["time"]))},
    "parts of differing types": {
        "g/0.parquet": as_parquet(TABLE[:70]),
        "g/1.parquet": as_parquet(
            TABLE[70:].select([2, 1, 0]).cast(pa.schema({"time": "double", "dst": "string", "src": "int64"}))
        ),
        "g/.0.parquet.crc": b"crc",
        "g/schema.json": b"{}",
    },
    "partitioned by the time": {
        f"g/time={time}/000000_0": as_parquet(TABLE.filter(GRAPH.times == time).drop_columns("time"))
        for time in set(GRAPH.times.tolist())
    },
    "zip from a Mac": {"g.zip": zipped({"g.txt": TEXT, "__MACOSX/._g.txt": "x", ".DS_Store": "x"})},
    "gzip in a zip": {"g.zip": zipped({"g.txt.gz": gzip.compress(TEXT.encode())})},
    "konect's folder": {"g/out.g": TEXT, "g/meta.g": "name: g", "g/README.g": "g", "g/ent.g.name": "a"},
    "tgb's zip": {"g.zip": zipped({"g_edgelist_v2.csv": TEXT, "g_val_ns.pkl": "x", "node_feat.csv": "x"})},
}


@pytest.mark.parametrize("name", HOLDERS)
def test_the_container_does_not_change_the_graph(tmp_path, name):
    assert load_graph(put(tmp_path, HOLDERS[name])).fingerprint == GRAPH.fingerprint


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[TEXT], daemon=True).start()
    with small_blocks(500):
        assert load_graph(pipe).fingerprint == GRAPH.fingerprint


def test_a_batch_of_small_graphs_in_its_zip(tmp_path):
    files = {"T/T_A.txt": "1, 2\n3, 4\n", "T/T_graph_indicator.txt": "1\n1\n2\n2\n", "T/README.txt": ""}
    assert load_graph(put(tmp_path, {"T.zip": zipped(files)})).graph_of_node.tolist() == [0, 0, 1, 1]


def test_several_files_raise_a_question(tmp_path):
    path = put(tmp_path, {"g.zip": zipped({"d/a.csv": "1 2\n", "d/b.csv": TEXT})})
    for options in ({}, {"member": "c.csv"}):
        with pytest.raises(AmbiguityError, match=r"--member: 'd/a\.csv', 'd/b\.csv'") as raised:
            load_graph(path, **options)
        assert (raised.value.option, raised.value.choices) == ("member", ("d/a.csv", "d/b.csv"))
    assert load_graph(path, member="b.csv").fingerprint == GRAPH.fingerprint


def test_rows_of_parquet_leave_later_parts_unread(tmp_path):
    damaged = PARQUET[:4] + bytes(200) + PARQUET[204:]
    path = put(tmp_path, {"g/1.parquet": PARQUET, "g/2.parquet": damaged})
    with small_blocks(500):
        graph = load_graph(path, rows=150)
    assert (graph.fingerprint, graph.warnings) == (
        GRAPH.fingerprint,
        ("Only the first 150 of 300 rows are used.",),
    )
    with pytest.raises(InputError, match=r"'2\.parquet' is cut short, damaged"):
        load_graph(path)


NULL_TIME = as_parquet(TABLE.set_column(2, "time", pa.array([1, None] * 75)))
REFUSALS = {
    "cut parquet": ({"g.parquet": PARQUET[:-9]}, "cut short"),
    "empty parquet": ({"g.parquet": as_parquet(TABLE[:0])}, "no events"),
    "a null": (
        {"g/0.parquet": PARQUET, "g/1.parquet": NULL_TIME},
        "row 1 of '1.parquet'.* 75 in column 'time'",
    ),
    "unlike parts": ({"g/0.parquet": PARQUET, "g/1.parquet": as_parquet(TABLE.select([0, 1]))}, "'time'"),
    "delta table": ({"g/0.parquet": PARQUET, "g/_delta_log/0.json": "{}"}, "Delta"),
    "cut zip": ({"g.zip": zipped({"g.txt": TEXT})[:-30]}, "zip archive is cut short"),
    "changed zip": ({"g.zip": zipped({"g.txt": TEXT}, 0).replace(b"0 1 5\n", b"0 1 6\n")}, "damaged"),
    "empty zip": ({"g.zip": zipped({})}, "no graph in it"),
    "zip in a zip": ({"g.zip": zipped({"h.zip": zipped({"g.txt": TEXT})})}, "within an archive"),
    "spreadsheet": ({"g.xlsx": zipped({"[Content_Types].xml": "", "xl/a.xml": ""})}, "spreadsheet.*CSV"),
    "tar": ({"g.tgz": gzip.compress(bytes(257) + b"ustar\0")}, "Unpack it"),
    "pickle": ({"g.pkl": b"\x80\x04."}, "never loaded"),
    "npz of other things": ({"g.npz": zipped({"format.npy": "csr"})}, "not a valid sparse matrix"),
    "npz with a cut header": (
        {"g.npz": zipped({"format.npy": b"\x93NUMPY\1\0\2\0{("})},
        "not a valid sparse",
    ),
    "too wide": ({"g.csv": "1 " * 20_001}, "limit is 20,000"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_bad_container_is_refused_with_its_cause(tmp_path, name):
    files, cause = REFUSALS[name]
    with pytest.raises(InputError, match=cause):
        load_graph(put(tmp_path, files))


def test_a_bomb_is_refused_from_its_start(tmp_path):
    """Nothing is wrong with the rows, and the garbage after them is never reached."""
    member = gzip.compress(b"1,2,3\n" * 2**20)
    with pytest.raises(InputError, match="limit is 200 times"):
        load_graph(put(tmp_path, {"g.gz": member * 10 + bytes(range(256)) * 8000}))


@pytest.mark.parametrize("name", ["g.zip", "g.npz"])
def test_an_archive_is_refused_by_its_stated_size(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "ANY_RATIO_BYTES", 10**5)
    with pytest.raises(InputError, match="limit is 200 times"):
        load_graph(put(tmp_path, {name: zipped({"g.txt": "1,2,3\n" * 10**5})}))


@pytest.mark.parametrize("text", ["1" * 9000, TEXT + '1 2 "3\n' + TEXT * 9], ids=["line", "quote"])
def test_an_endless_row_is_refused(read, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 4000)
    with small_blocks(500), pytest.raises(InputError, match="row is longer than the limit"):
        read(text)


def test_a_table_that_cannot_fit_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_BYTES_A_ROW", 2**50)
    with pytest.raises(InputError, match=r"does not fit in memory.*--rows"):
        load_graph(put(tmp_path, {"g.parquet": PARQUET}))
