"""Signals and their graph, however they are saved, give the same sequence or a message."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import engine

IDS, TIMES = [907, 13, 450, 88], pd.date_range("2024-03-01", periods=12, freq="5min")
VALUES = np.random.default_rng(0).uniform(20, 70, (12, 4)).round(2)
VALUES[3, 1] = np.nan
MATRIX = np.array([[0, 0.5, 0, 0], [0.25, 0, 0, 0], [0, 2, 0, 0], [0, 0, 0, 0]])
WIDE, NAMED = pd.DataFrame(VALUES, TIMES, IDS), pd.DataFrame(MATRIX, IDS, IDS)
LONG = WIDE.melt(var_name="sensor", value_name="speed", ignore_index=False).reset_index(names="time")
EDGES = pd.DataFrame({"from": [907, 13, 450], "to": [13, 907, 13], "weight": [0.5, 0.25, 2]})
NUMBERED = EDGES.assign(**{"from": [0, 1, 2], "to": [1, 0, 1]})


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


SIGNALS = {
    "wide.csv": WIDE.to_csv(index=False),
    "timed.csv": WIDE.to_csv(),
    "backwards.csv": WIDE[::-1].to_csv(index_label="timestamp"),
    "counted.csv": WIDE.reset_index(drop=True).to_csv(),
    "german.csv": WIDE.to_csv(sep=";", decimal=",", index_label="date", date_format="%Y-%m-%d %H:%M"),
    "wide.parquet": saved(WIDE.rename(columns=str).rename_axis("time").to_parquet),
    "long.csv": LONG.dropna().sample(frac=1, random_state=0).to_csv(index=False),
    "bare.csv": WIDE.to_csv(index=False, header=False),
    "values.npy": saved(np.save, VALUES),
    "pems.npz": saved(np.savez, data=VALUES[..., None], other=np.arange(3)),
}
WITHOUT_IDS = ("bare.csv", "values.npy", "pems.npz")
GRAPHS = {
    "edges.csv": EDGES.to_csv(index=False),
    "numbered.csv": NUMBERED.to_csv(index=False),
    "matrix.csv": NAMED.to_csv(index=False, header=False),
    "headed.csv": NAMED.to_csv(index=False),
    "labelled.csv": NAMED.iloc[[2, 0, 3, 1]].to_csv(),
    "matrix.npy": saved(np.save, MATRIX),
}


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_right(sequence):
    ids = IDS if sequence.node_ids is None else list(map(int, sequence.node_ids))
    order, matrix = list(map(ids.index, IDS)), np.zeros((4, 4))
    matrix[sequence.src, sequence.dst] = sequence.weights
    np.testing.assert_array_equal(sequence.signals[:, order, 0], VALUES.astype(np.float32))
    assert matrix[np.ix_(order, order)].tolist() == MATRIX.tolist() and not sequence.symmetric
    assert "1 of the signals' 48 values are missing" in sequence.warnings[-1]


@pytest.mark.parametrize("signals", SIGNALS)
@pytest.mark.parametrize("graph", GRAPHS)
def test_files_are_matched_by_id_or_safely_by_position_or_refused(tmp_path, graph, signals):
    def load():
        return engine.load_graph(
            written(tmp_path, graph, GRAPHS[graph]), signals=written(tmp_path, signals, SIGNALS[signals])
        )

    refusals = {
        "must count their 4 nodes": graph == "edges.csv" and signals in WITHOUT_IDS,
        "Give both the same ids": graph == "numbered.csv" and signals not in WITHOUT_IDS,
        "does not say which of its nodes": graph.startswith("matrix") and signals == "long.csv",
    }
    if not any(refusals.values()):
        return assert_right(load())
    with pytest.raises(engine.InputError, match=max(refusals, key=refusals.get)):
        load()


@pytest.mark.parametrize(
    ("graph", "signals"),
    [(MATRIX, VALUES), (scipy.sparse.csr_array(MATRIX), WIDE), (NAMED, LONG), (EDGES, WIDE[IDS[::-1]])],
)
def test_so_are_objects(graph, signals):
    assert_right(engine.load_graph(graph, signals=signals))


def test_so_are_pygs_snapshots():
    import torch
    from torch_geometric.data import Data

    edges, weights = torch.tensor(NUMBERED[["from", "to"]].to_numpy().T), torch.tensor([0.5, 0.25, 2])
    windows = np.lib.stride_tricks.sliding_window_view(np.vstack([VALUES, VALUES[:1]]), 2, axis=0)

    class Signal(list):  # what PyG Temporal's iterators have
        snapshot_count, targets = 12, VALUES

    assert_right(engine.load_graph([Data(torch.tensor(row)[:, None], edges, weights) for row in VALUES]))
    assert_right(
        engine.load_graph(Signal(Data(torch.zeros(4, 3), edges, weights, torch.tensor(y)) for y in windows))
    )
    assert "such as '88', are not in the graph" in engine.load_graph(EDGES, signals=WIDE).warnings[0]
    assert engine.load_graph(edges[:, :1], signals=VALUES).symmetric


def test_a_long_table_alone_has_no_edges_and_json_may_have_gaps(tmp_path):
    sequence = engine.load_graph(written(tmp_path, "long.csv", SIGNALS["long.csv"]))
    assert (sequence.signals.shape, sequence.edges, sequence.period) == ((12, 4, 1), 0, 300)
    two = LONG.assign(b=1.0).set_axis(["when", "x", "a", "b"], axis=1)
    assert engine.load_graph(two, signal_columns="time=when,node=x,value=b+a").channel_names == ("b", "a")
    text = json.dumps({"edges": [[0, 1]], "X": [[1, None], [float("nan"), 4]]})
    assert np.isnan(engine.load_graph(written(tmp_path, "g.json", text)).signals).sum() == 2


def test_skipped_periods_are_missing_and_months_are_regular():
    sequence = engine.load_graph(MATRIX, signals=WIDE.drop(TIMES[5]))
    assert np.isnan(sequence.signals[5]).all() and "skip 1 period" in sequence.warnings[0]
    assert_right(
        engine.load_graph(MATRIX, signals=WIDE.set_axis(pd.date_range("2023-01-31", periods=12, freq="ME")))
    )


@pytest.mark.parametrize(
    ("graph", "signals", "message"),
    [
        (MATRIX, WIDE.rename({TIMES[4]: TIMES[3]}), "an earlier row's time too"),
        (
            MATRIX,
            WIDE.rename({TIMES[4]: TIMES[4] + pd.Timedelta("2min")}),
            "irregular: most times are 300 s apart",
        ),
        (MATRIX, WIDE.rename({TIMES[11]: pd.Timestamp("2031-01-01")}), "skip 719,"),
        (NAMED, pd.concat([LONG, LONG[:1]]), "has a row for that time already"),
        (NAMED, LONG.assign(latitude=3.5), "Name them with --signal-columns"),
        (MATRIX, VALUES.T, "give a row for each period"),
        (NAMED.rename({88: 89}).to_csv(), WIDE, "name every node once. Check '88'"),
        (-MATRIX, VALUES, "not negative"),
        (NUMBERED.add([1, 1, 0]), pd.DataFrame(VALUES[:, :3]).set_axis(["2", "1", "0"], axis=1), "same ids"),
        (MATRIX, "9,3,7,5\n1,1,8,9\n20,4,4,4\n6,12,1,1\n", "--signal-header or --no-signal-header"),
        ("communities", VALUES, "holds timed events"),
    ],
)
def test_what_could_be_mistaken_gets_a_message(tmp_path, graph, signals, message):
    graph = written(tmp_path, "g.csv", graph) if isinstance(graph, str) and "\n" in graph else graph
    signals = written(tmp_path, "s.csv", signals) if isinstance(signals, str) else signals
    with pytest.raises(engine.InputError, match=message):
        engine.load_graph(graph, signals=signals)
