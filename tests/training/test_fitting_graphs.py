"""A trained model answers only about a graph that fits it, and matches features by name."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import engine
from engine.cli.main import build
from tests.training.helpers import SMALL

FEATURES = [f"feature_{number}" for number in range(8)]


def events(count=400, start=1_700_000_000, seed=0):
    random = np.random.default_rng(seed)
    src, dst = random.integers(30, size=(2, count))
    frame = pd.DataFrame(
        {"src": src, "dst": dst, "time": start + 60 * random.integers(9, size=count).cumsum()}
    )
    return frame.join(pd.DataFrame(random.normal(size=(count, 8)), columns=FEATURES))


@pytest.fixture(scope="module", params=[0, 1_700_000_000], ids=["from zero", "unix"])
def trained(request, tmp_path_factory):
    """A stored model of the first 300 events, and all 400."""
    frame, folder = events(start=request.param), tmp_path_factory.mktemp("model")
    engine.train(frame[:300], steps=5, **SMALL).model.save(folder)
    return engine.load_model(folder), frame


def scores(model, graph, **options):
    return model.score(graph, device="cpu", **options)["score"].to_numpy()


@pytest.mark.parametrize("factor", [1000, 10**9, 1 / 60, 1 / 86_400])
@pytest.mark.parametrize("rows", [slice(None), slice(100), slice(300, None), slice(None, None, 2)], ids=str)
def test_times_in_another_unit_are_refused(trained, factor, rows):
    model, frame = trained
    if rows.step and factor == 1 / 60:
        rows = frame.index != 50  # half of the events would halve the pace too
    with pytest.raises(engine.InputError, match="in another unit"):
        model.score(frame.assign(time=frame["time"] * factor)[rows])


def test_the_same_events_from_another_origin_score_the_same(trained):
    model, frame = trained
    expected = scores(model, frame)
    np.testing.assert_array_equal(scores(model, frame.assign(time=frame["time"] + 10**7)), expected)
    np.testing.assert_allclose(scores(model, frame[:10]), expected[:10], atol=1e-6)


@pytest.mark.parametrize("first", [100, 250, 300, 399])
def test_a_graph_that_goes_on_without_the_models_events_is_refused(trained, first):
    model, frame = trained
    for ask in (model.score, model.embeddings, lambda graph: model.score_links(graph, [1], [2])):
        with pytest.raises(engine.InputError, match=r"goes on from the model's events without.*--standalone"):
            ask(frame[first:])
    assert len(scores(model, frame[first:], standalone=True)) == 400 - first


def test_another_graph_of_the_same_days_is_scored(trained):
    model, frame = trained
    assert len(scores(model, events(start=frame["time"][0] + 1, seed=1))) == 400


@pytest.mark.parametrize("command", ["score", "embed"])
def test_the_commands_refuse_tomorrow_alone_and_write_nothing(trained, tmp_path, command):
    model, frame = trained
    model.save(tmp_path / "run")
    frame[300:].to_csv(tomorrow := tmp_path / "tomorrow.csv", index=False)
    out = tmp_path / "out.csv"
    arguments = [command, str(tomorrow), f"--checkpoint={tmp_path / 'run'}", f"--out={out}", "--device=cpu"]
    with pytest.raises(engine.InputError, match="goes on from"):
        CliRunner().invoke(build(), arguments, catch_exceptions=False)
    assert not out.exists()
    CliRunner().invoke(build(), [*arguments, "--standalone"], catch_exceptions=False)
    assert out.exists()


def test_features_are_matched_by_name(trained):
    model, frame = trained
    shuffled = frame[["src", "dst", "time", *np.roll(FEATURES, 3)]]
    for source in (shuffled, engine.load_graph(shuffled)):
        np.testing.assert_array_equal(scores(model, source), scores(model, frame))
    with pytest.raises(engine.InputError, match=r"lack 'feature_7'.*have 'feature_9'"):
        model.score(frame.rename(columns={"feature_7": "feature_9"}))


def test_standardised_and_node_features_are_matched_by_name_too():
    frame = events()[["src", "dst", "time"]].assign(amount=np.arange(400) ** 2, fee=np.arange(400) % 7)
    one = pd.DataFrame({"age": np.arange(30) / 9, "size": np.arange(30) % 3})
    other = one[["size", "age"]]
    model = engine.train(frame[:300], features=["amount", "fee"], node_features=one, steps=5, **SMALL).model
    expected, reading = (
        scores(model, frame, node_features=one),
        {"features": "fee,amount", "node_features": other},
    )
    np.testing.assert_array_equal(scores(model, frame, **reading), expected)
    np.testing.assert_allclose(scores(model, engine.load_graph(frame, **reading)), expected, atol=1e-6)
