"""A state that advances gives the scores that one replay of the whole history does."""

import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import engine
from engine.training.checkpoint.folder import read_manifest
from tests.support import DEVICES, ROOT, dgnn
from tests.training.helpers import SMALL, VARIANTS

MODELS = {
    "tgn": {"neighbours": 3},
    "apan": {"model": "apan", "neighbours": 3},
    "lagging": {"pair_history": True, "pair_lag": 50, "neighbours": 2},
    "own": {"model": f"{ROOT}/examples/two_hop_mean.py:TwoHopMean", "layers": 2, "neighbours": 2},
    **VARIANTS,
}
FIRST = 200


def history(events=1100, seed=0):
    """Nodes keep arriving. Some times outlast several batches, and a pair may recur within one."""
    random = np.random.default_rng(seed)
    src, dst = (random.random((2, events)) ** 2 * (12 + np.arange(events) / 30)).astype(int)
    gaps = random.choice([0, 0, 1, 70], events) * ((np.arange(events) // 55) % 5 != 4)
    columns = {"src": [f"n{node}" for node in src], "dst": [f"n{node}" for node in dst]}
    return pd.DataFrame(columns | {"time": 10**9 + gaps.cumsum(), "amount": random.normal(size=events)})


def trained(frame, folder=None, **options):
    keeping = {"checkpoint": folder} if folder else {}
    return engine.train(frame, features="amount", steps=6, **keeping, **SMALL | options).model


def scores(model, frame, **options):
    return model.score(frame, **{"device": "cpu"} | options)["score"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return trained(history()[:FIRST])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_thirty_days_through_saves_and_loads_score_as_one_replay(name, device, tmp_path):
    frame, own = history(), MODELS[name].get("model") if name == "own" else None
    expected = scores(trained(frame[:FIRST], tmp_path, **MODELS[name]), frame, device=device)
    # Days end on a batch's boundary and off it, both within a time and between two.
    ends = sorted({240, 260, 261, 500, 520, 1100, *np.random.default_rng(1).integers(201, 1100, 24).tolist()})
    assert len(ends) == 30 and np.ptp(expected) > 1e-3
    for first, stop in zip([FIRST, *ends], ends, strict=False):
        model, day = engine.load_model(tmp_path, own), frame[first:stop]
        if frame["time"][first] > frame["time"][first - 1]:
            link = model.score_links(None, *day.iloc[0, :2], time=day["time"][first], device=device)
            assert link["score"].item() == pytest.approx(expected[first], abs=1e-5)
        np.testing.assert_allclose(model.update(day, device=device)["score"], expected[first:stop], atol=1e-5)
        model.save(tmp_path, state=True)
    if name not in ("dygformer", "tpnet", "own"):
        whole = model.embeddings(frame, device=device)
        pd.testing.assert_frame_equal(model.embeddings(device=device), whole, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["tgn", "apan", "pair history", "tpnet"])
def test_the_state_stops_growing_and_stays_right_without_saves(name):
    frame = history(3000).assign(**{end: lambda f, end=end: f[end].str[:2] for end in ("src", "dst")})
    model = trained(frame[:FIRST], **MODELS[name])
    days = [model.update(frame[first:][:140], device="cpu")["score"] for first in range(FIRST, 3000, 140)]
    np.testing.assert_allclose(np.concatenate(days), scores(model, frame)[FIRST:], atol=1e-5)
    assert len(model.live.arrays()[1]["event.ends"]) < 300


def test_scoring_changes_neither_the_state_nor_the_folder(tmp_path):
    frame = history()
    trained(frame[:FIRST], tmp_path)
    model, files = engine.load_model(tmp_path), {path: path.read_bytes() for path in tmp_path.iterdir()}
    expected, day = scores(model, frame), frame[FIRST:400]
    after = model.recommend(day, top=3, device="cpu")
    model.embeddings(day, device="cpu")
    model.score_links(None, "never seen", "n1", device="cpu")
    for _ in range(2):
        np.testing.assert_allclose(scores(model, day), expected[FIRST:400], atol=1e-5)
    model.update(day, device="cpu")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).recommend(top=3, device="cpu"), after)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


def late(frame, row):
    return pd.concat([frame[row:][:1].assign(dst="n3", amount=9.0), frame[FIRST + 1 : 300]])


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda frame: frame[150:300], "repeats a part of the model's history: 4. of its events"),
        (lambda frame: frame[40:120], "repeats a part"),
        (lambda frame: frame[FIRST - 1 : 300], "repeat the last events.*counted twice"),
        (lambda frame: frame[frame["time"] >= frame["time"][FIRST - 1]][::-1], "counted twice"),
        (lambda frame: late(frame, 190), "late, or repeated: 1 of its events"),
        (lambda frame: late(frame, 30), "late, or repeated"),
        (lambda frame: frame[FIRST:].assign(time=lambda day: day["time"] * 1000), "another unit"),
    ],
)
def test_a_file_that_would_count_twice_or_is_late_is_refused(model, cut, message):
    for ask in (model.score, model.update):
        with pytest.raises(engine.InputError, match=message):
            ask(cut(history()), device="cpu")
    assert model.live.arrays()[0].events == FIRST


def test_an_event_that_did_happen_again_can_be_let_in(model):
    frame = history()
    twice = pd.concat([frame[:FIRST], frame[FIRST - 1 : 230]])
    np.testing.assert_allclose(
        scores(model, twice[FIRST:], all_new=True), scores(model, twice)[FIRST:], atol=1e-5
    )


def test_another_graph_is_replayed_and_never_replaces_the_state(model):
    other = history(300, seed=1).assign(time=lambda frame: frame["time"] + 3)
    np.testing.assert_array_equal(scores(model, other), scores(model, other, standalone=True))
    for graph in (other, history()[:100]):
        with pytest.raises(engine.InputError, match="does not hold all 200 events"):
            model.update(graph, device="cpu")
    with pytest.raises(engine.InputError, match="made in batches of 20"):
        model.score(history()[FIRST:], batch_size=7)


def test_weights_alone_hold_no_data_and_gain_a_state_from_the_history(model, tmp_path):
    frame = history()
    model.save(tmp_path)
    assert not any(b"n1" in path.read_bytes()[:2000] for path in tmp_path.glob("*.json"))
    assert list(read_manifest(tmp_path)["files"]) == ["model"]
    bare = engine.load_model(tmp_path)
    with pytest.raises(engine.InputError, match="has no state"):
        bare.recommend()
    bare.update(frame[:400], device="cpu")
    np.testing.assert_allclose(scores(bare, frame[400:]), scores(model, frame)[400:], atol=1e-5)


def test_no_save_or_resumed_run_loses_a_saved_day(tmp_path):
    frame = history()
    trained(frame[:FIRST], tmp_path)
    first, second = (engine.load_model(tmp_path) for _ in range(2))
    first.update(frame[FIRST:300], device="cpu")
    first.save(tmp_path, state=True)
    with pytest.raises(engine.InputError, match="did not go on from it"):
        second.save(tmp_path, state=True)
    with pytest.raises(engine.InputError, match="would be lost"):
        first.save(tmp_path)
    with pytest.raises(engine.InputError, match=r"has taken later events.*--start-from"):
        engine.train(frame[:FIRST], checkpoint=tmp_path, resume=True, steps=8)
    resumed = engine.train(frame[:FIRST], checkpoint=tmp_path, resume=True).model
    assert resumed.live.arrays()[0].events == read_manifest(tmp_path)["live"]["events"] == 300


UPDATER = """
import os, sys, pandas, engine
frame, folder = pandas.read_csv(sys.argv[1]), sys.argv[2]
engine.load_model(folder).score(frame[:30], device="cpu", threads=1)
for _ in sys.stdin:
    if not (child := os.fork()):
        print("child", os.getpid(), flush=True)
        while True:
            model = engine.load_model(folder)
            events = model.live.arrays()[0].events
            model.update(frame[events:][:7], device="cpu", threads=1)
            model.save(folder, state=True)
            print("saved", events + 7, flush=True)
    os.waitpid(child, 0)
    print("dead 0", flush=True)
"""


def test_twenty_kills_during_updates_lose_no_saved_day(tmp_path):

    frame, folder = history(3000), tmp_path / "run"
    frame.to_csv(tmp_path / "all.csv", index=False)
    expected = scores(trained(frame[:FIRST], folder), frame)
    command = [sys.executable, "-c", UPDATER, tmp_path / "all.csv", folder]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT
    ) as updater:
        for pause in np.random.default_rng(0).uniform(0, 0.06, 20):
            print(file=updater.stdin, flush=True)
            child, saved = (int(updater.stdout.readline().split()[1]) for _ in range(2))
            time.sleep(pause)
            os.kill(child, signal.SIGKILL)
            while (line := updater.stdout.readline()).startswith("saved"):
                saved = int(line.split()[1])
            assert engine.load_model(folder).live.arrays()[0].events in (saved, saved + 7)
    model = engine.load_model(folder)
    events = model.live.arrays()[0].events
    np.testing.assert_allclose(scores(model, frame[events:]), expected[events:], atol=1e-5)


def test_users_and_items_keep_their_own_ids_and_new_ones_work():
    frame = history().assign(
        user=lambda f: f["src"].str[1:].astype(int), item=lambda f: f["dst"].str[1:].astype(int)
    )
    frame = frame[["user", "item", "time", "amount"]]
    model = trained(frame[:FIRST], pair_history=True)
    model.update(frame[FIRST:600], device="cpu")
    np.testing.assert_allclose(scores(model, frame[600:]), scores(model, frame)[600:], atol=1e-5)
    following = pd.DataFrame({"user": 999, "item": [3, 998], "time": frame["time"][599] + 5, "amount": 0.0})
    links = model.score_links(None, 999, [3, 998], time=following["time"][0], device="cpu")
    np.testing.assert_allclose(links["score"], scores(model, following), atol=1e-6)
    assert "2 id(s), such as the source '999', have no event yet" in links.attrs["warnings"][0]


def test_node_features_come_by_name_and_need_not_be_given_again(tmp_path):
    frame, names = history(), [f"n{node}" for node in range(60)]
    nodes = pd.DataFrame({"customer": names, "income": 1e5 + 999 * np.arange(60), "age": np.arange(60) % 7})
    nodes[:50].sample(frac=1, random_state=0).to_csv(table := tmp_path / "nodes.csv", index=False)
    graph = engine.load_graph(frame, node_features=table)
    income = nodes.set_index("customer")["income"]
    np.testing.assert_allclose(
        graph.node_features[:, 0],
        (income[graph.node_ids] - income[:50].mean()) / income[:50].std(ddof=0),
        atol=1e-5,
    )
    model = trained(frame[:FIRST], node_features=table)
    expected = scores(model, frame, node_features=table)
    grown = nodes.set_index("customer")[["age", "income"]]
    np.testing.assert_allclose(
        model.update(frame[FIRST:900], node_features=grown, device="cpu")["score"],
        expected[FIRST:900],
        atol=1e-5,
    )
    known = frame[900:].assign(src="n1", dst="n2")
    np.testing.assert_allclose(scores(model, known), scores(model, known, node_features=table), atol=1e-6)
    with pytest.raises(engine.InputError, match="2 node features"):
        model.score(frame[900:].assign(src="stranger"))


def test_training_starts_from_a_models_weights_on_a_grown_graph(tmp_path):
    frame = history()
    earlier = trained(frame[:400], tmp_path / "old", model="jodie", pair_history=True)
    frozen = engine.train(
        frame, start_from=tmp_path / "old", steps=1, learning_rate=0, batch_size=20, device="cpu"
    )
    assert all(weight.equal(frozen.model.weights[name]) for name, weight in earlier.weights.items())
    np.testing.assert_allclose(scores(frozen.model, frame), scores(earlier, frame), atol=1e-6)
    with pytest.raises(engine.InputError, match="do not fit these options"):
        engine.train(frame, start_from=tmp_path / "old", dim=14, steps=1, device="cpu")
    with pytest.raises(engine.InputError, match="would now be evaluated on"):
        engine.train(frame[:300], start_from=tmp_path / "old", device="cpu")


def test_the_commands_go_on_from_a_checkpoint_and_their_rows_join_back(tmp_path):
    frame, folder = history(), ["--checkpoint", tmp_path / "run", "--device=cpu"]
    frame["time"] += np.arange(len(frame))
    shuffled = frame[FIRST:400].sample(frac=1, random_state=0).reset_index()
    shuffled.loc[5, "src"] = None
    for name, part in {"past": frame[:FIRST], "today": shuffled, "tomorrow": frame[400:500]}.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    dgnn("train", tmp_path / "past.csv", *folder, "--dim=8", "--epochs=1", "--missing=drop")
    dgnn("update", tmp_path / "today.csv", *folder, "--out", out := tmp_path / "out.csv")
    joined = pd.read_csv(out).join(shuffled, on="row", rsuffix="_given")
    assert len(joined) == 199 and joined["time"].equals(joined["time_given"])
    dgnn("score", tmp_path / "tomorrow.csv", *folder, "--out", out)
    expected = scores(engine.load_model(tmp_path / "run"), frame[:500].drop(shuffled["index"][5]))
    np.testing.assert_allclose(pd.read_csv(out)["score"], expected[-100:], atol=1e-5)
    dgnn("recommend", *folder, "--top=2", "--source=n1", "--out", out)
    assert pd.read_csv(out)[["source", "rank"]].to_numpy().tolist() == [["n1", 1], ["n1", 2]]
