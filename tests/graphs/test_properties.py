"""One graph gives one fingerprint, however it is saved; a mutated file gives a sound graph or a message.

DGNN_FUZZ_CASES sets how many cases each test tries, for a long run.
"""

import gzip
import io
import json
import os
import random
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.graphs.columns.ordering import stable_order
from engine.graphs.events import EventGraph
from engine.graphs.formats.name_codes import NameCodes
from engine.graphs.load import load_graph
from engine.graphs.preview import preview
from engine.graphs.questions import AmbiguityError
from engine.util.options import flag
from tests.graphs.saving import GRAPH, as_parquet, parquet_files, put, small_blocks, text_files, zipped

BLOCKS = st.sampled_from([500, 2000])
PIECES = [
    b'"',
    b"\n",
    b"\r",
    b",",
    b";",
    b" ",
    b"\t",
    b"#",
    b"-",
    b".",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"::",
]
PIECES += [b"nan", b"inf", b"1e999", b"9" * 30, b"0x1F", b"13/13/13", b"time", b"snapshot", b"feature_0", b""]
PIECES += ["²".encode(), "٣".encode(), b"\xff\xff\xff\x7f", b"0000-00-00", b"+99:99"]
OPTIONS = [{}, {}, {}, {"rows": 60}, {"missing": "drop"}, {"features": "2", "missing": "fill"}]
OPTIONS += [{"columns": "src=0,dst=1,time=2"}, {"columns": "snapshot=2"}, {"decimal": "comma"}]
OPTIONS += [{"date_order": "year-first"}, {"bipartite": True}]


def cases(count):
    count = int(os.environ.get("DGNN_FUZZ_CASES", count))
    return settings(
        derandomize=True, deadline=None, max_examples=count, suppress_health_check=list(HealthCheck)
    )


def answered(path, answers):
    """Loads as a user would: with no options, and then with those that the errors ask for."""
    options = {}
    while True:
        try:
            return load_graph(path, **options), options
        except AmbiguityError as question:
            event(f"asked for {question.option}")
            assert flag(question.option) in str(question) and question.option not in options
            options[question.option] = answers[question.option]


@cases(100)
@given(st.one_of(text_files(), parquet_files()), BLOCKS)
def test_every_way_of_saving_gives_the_same_graph(saved, block):
    files, answers = saved
    with tempfile.TemporaryDirectory() as folder:
        path = put(Path(folder), files)
        whole, options = answered(path, answers)
        with small_blocks(block):  # no further answer is needed
            in_blocks = load_graph(path, **options)
    for graph in (whole, in_blocks):
        assert (graph.fingerprint, graph.nodes) == (GRAPH.fingerprint, GRAPH.nodes)


def written(save, *arguments, **keywords):
    buffer = io.BytesIO()
    save(buffer, *arguments, **keywords)
    return buffer.getvalue()


DYGLIB = b",u,i,ts,label,idx\n0,1,2,5,0,1\n1,2,3,7,0,2\n"
CSR = {"adj_data": [1, 1], "adj_indices": [1, 0], "adj_indptr": [0, 1, 2], "adj_shape": [2, 2]}
OTHER_FILES = [
    {
        "g/ml_g.csv": DYGLIB,
        "g/ml_g.npy": written(np.save, np.eye(3)),
        "g/ml_g_node.npy": written(np.save, np.eye(4)),
    },
    {"g.zip": zipped({"ml_g.csv": DYGLIB, "ml_g.npy": written(np.save, np.eye(3))}, method=0)},
    {
        "g.csv": b"user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n"
        + b"0,0,1.0,0,.5,1\n" * 150
    },
    {"g.csv": b"src,dst,snapshot,weight\n" + b"a,b,week1,1\nb,c,week2,0.5\n" * 70},
    {"g.txt": b"ann bob\nbob eve\n" * 70},
    {"g.dat": b"1::2::5::978300760\n2::1::3::978302109\n"},
    {"g.mtx": b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1\n3 3 1\n"},
    {"g.npz": written(np.savez, **CSR)},
    {"g.json": json.dumps({"edges": [[0, 1]], "weights": [1], "FX": [[1, 2], [3, 4]]}).encode()},
    {"g/g_A.txt": b"1, 2\n2, 1\n", "g/g_graph_indicator.txt": b"1\n1\n", "g/g_node_labels.txt": b"0\n1\n"},
    {
        "g/day=1/0": as_parquet(pa.table({"src": ["a"], "dst": ["b"]})),
        "g/day=2/0": as_parquet(pa.table({"src": ["b"], "dst": ["c"]})),
    },
]


def mutated(data, chance):
    if data.startswith(b"\x1f\x8b") and chance.random() < 0.7:
        return gzip.compress(mutated(gzip.decompress(data), chance))
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 5])):
        # Headers and footers decide the most.
        near = min(len(data), int(chance.expovariate(0.01)))
        at = chance.choice([near, len(data) - near, chance.randint(0, len(data))])
        piece, other = chance.choice(PIECES), chance.randint(0, len(data))
        end, new = chance.choices(
            [
                (at + 1, chance.randbytes(1)),
                (at + len(piece), piece),
                (at, piece),
                (at + 9, b""),
                (at, data[other : other + 40]),
                (len(data), b""),
            ],
            weights=[4, 4, 3, 1, 1, 1],
        )[0]
        data[at:end] = new
    return bytes(data)


def outcome(path, options):
    try:
        graph = load_graph(path, **options)
    except InputError as error:
        assert str(error).startswith("Cannot read")
        return None
    assert len(graph.src) == len(graph.dst) and np.isfinite(graph.node_features).all()
    assert all(0 <= node < graph.nodes for node in {*graph.src.tolist(), *graph.dst.tolist()})
    if not isinstance(graph, EventGraph):
        return graph.fingerprint
    assert np.isfinite(graph.times).all() and (graph.times[1:] >= graph.times[:-1]).all()
    assert np.isfinite(graph.edge_features).all() and len(set(graph.node_ids.tolist())) * 2 >= graph.nodes
    return graph.fingerprint, graph.node_ids.tolist(), graph.edge_features.tolist()


@cases(40)
@given(
    st.one_of(text_files(), parquet_files(), st.sampled_from(OTHER_FILES).map(lambda files: (files, {}))),
    st.integers(0, 2**32),
)
def test_a_mutated_file_gives_one_sound_graph_or_a_message(saved, seed):
    """Five mutants a case. The size of the blocks never changes the graph, or has a sound file refused."""
    files, answers = saved
    chance = random.Random(seed)
    for _ in range(5):
        name, options = chance.choice(list(files)), chance.choice([*OPTIONS, answers, answers])
        with tempfile.TemporaryDirectory() as folder:
            path = put(Path(folder), {**files, name: mutated(files[name], chance)})
            whole = outcome(path, options)
            with small_blocks(1000):
                in_blocks = outcome(path, options)
            # In blocks, damage goes unseen if it lies in rows, or in columns of Parquet, that are not used.
            is_partly_read = "rows" in options or b"PAR1" in files[name] or b".parquet" in files[name]
            assert whole == in_blocks or (whole is None and is_partly_read)
            try:
                shown = preview(path, **options)
            except InputError:
                assert whole is None
            else:
                assert all(len(row) == len(shown.columns) for row in shown.rows)


@cases(30)
@given(
    st.lists(
        st.lists(st.text("ab\0é", max_size=20) | st.none(), min_size=1, max_size=60), min_size=1, max_size=4
    )
)
def test_names_and_their_codes_go_one_to_one(blocks):
    table = NameCodes()
    codes = [table.encode(pa.array(["skipped", *block], pa.string())[1:]) for block in blocks]
    table.finish(codes)
    assert [each.to_pylist() for each in codes] == blocks
    assert len(codes[0].dictionary.unique()) == len(codes[0].dictionary)


@cases(30)
@given(st.lists(st.integers(-3, 3), min_size=1, max_size=200), st.sampled_from([1, 2**60, 0.5]))
def test_the_order_is_a_stable_sort(times, unit):
    times = np.array(times) * unit
    assert stable_order(times).tolist() == np.argsort(times, kind="stable").tolist()
