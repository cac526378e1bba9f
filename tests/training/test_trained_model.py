import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

import engine
from engine.cli.main import build
from engine.models.jodie import JODIE
from tests.support import DEVICES
from tests.training.helpers import SMALL, random_events, random_graph, trainer_for


def payments(events=400):
    src, dst, times = random_events(events, nodes=30)
    amounts = np.random.default_rng(0).normal(size=1000)[:events] + np.arange(events) / 50
    names = np.array(["=1+1", 'Zoë, "Z"', *(f"n{number}" for number in range(28))])
    return pd.DataFrame(
        {"src": names[src], "dst": names[dst], "time": times + np.arange(events), "amount": amounts}
    )


@pytest.fixture(scope="module")
def model():
    return engine.train(payments(), features=["amount"], epochs=2, **SMALL).model


def test_the_model_is_that_of_the_best_epoch_and_the_result_stays_plain_data(monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr("engine.training.tasks.metrics.Scores.beats", lambda *_: next(verdicts, True))
    graph = random_graph(events=300)
    result, shorter = (engine.train(graph, epochs=epochs, **SMALL) for epochs in (3, 2))
    assert result.best_epoch == shorter.best_epoch == 1
    assert all(value.equal(shorter.model.weights[name]) for name, value in result.model.weights.items())
    assert "model" not in json.loads(json.dumps(dataclasses.asdict(result)))


@pytest.mark.parametrize("device", DEVICES)
def test_scores_are_evaluations_under_the_users_ids(model, tmp_path, device):
    frame = payments()
    model.save(tmp_path)
    scored = engine.load_model(tmp_path).score(frame, device=device)
    assert (
        scored.drop(columns=["score", "row"]).to_numpy().tolist()
        == frame.drop(columns="amount").to_numpy().tolist()
    )
    trainer = trainer_for(engine.load_graph(frame, features=["amount"]))
    trainer.model.load_state_dict(model.weights)
    np.testing.assert_allclose(scored["score"], expit(trainer.evaluate(range(400)).values[0]), atol=1e-5)


def test_a_score_depends_on_nothing_later_not_even_through_the_features_scale(model):
    frame = payments()
    whole, start = (model.score(part, device="cpu")["score"] for part in (frame, frame[:130]))
    np.testing.assert_allclose(start, whole[:130], atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["tgn", "jodie", "apan"])
def test_a_link_scores_what_it_would_as_the_next_event(name, device):
    frame = payments().drop(columns="amount")
    trained = engine.train(frame, model=name, steps=10, **SMALL | {"batch_size": 8}).model
    past, following = frame[:392], frame[392:].assign(time=frame["time"].max() + 500)
    expected = trained.score(pd.concat([past, following]), device=device)[392:]
    links = trained.score_links(
        past, following["src"], following["dst"], time=following["time"].max(), device=device
    )
    assert links["destination"].tolist() == following["dst"].tolist()
    assert np.ptp(links["score"]) > 1e-3
    np.testing.assert_allclose(links["score"], expected["score"], atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["tgn", "jodie", "apan"])
def test_a_link_scores_as_the_next_event_wherever_in_a_batch_that_falls(name, device):
    frame = pd.DataFrame(
        dict(zip(["src", "dst"], random_events(100, 4), strict=False), time=np.arange(100) // 3)
    )
    trained = engine.train(frame, model=name, steps=3, **SMALL).model
    expected = trained.score(frame, device=device)["score"]
    for count in (18, 60, 81, 99):  # within the first batch; on a boundary; in a batch that divides a time
        event = frame.iloc[count]
        links = trained.score_links(
            frame[:count], event["src"], event["dst"], time=event["time"], device=device
        )
        assert links["score"].item() == pytest.approx(expected[count], abs=1e-6)


def test_a_name_is_found_however_its_accents_are_written(model):
    links = model.score_links(payments(), ['Zo\u00eb, "Z"', 'Zoe\u0308, "Z"'], "n1", device="cpu")
    assert links["source"].tolist() == ['Zo\u00eb, "Z"'] * 2


def test_a_folder_may_begin_like_a_strangers_home(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("~nobody-here")
    assert engine.load_model("~nobody-here").weights.keys() == model.weights.keys()


def test_a_later_file_is_read_as_trainings_was(tmp_path):
    src, dst, times = random_events(300, nodes=12)
    amounts = np.where(np.arange(300) % 9, np.arange(300) % 7, np.nan)
    frame = pd.DataFrame({"a": src, "b": dst, "time": times[::-1], "settled": times, "amount": amounts})
    reading = {
        "columns": "src=a,dst=b,time=settled",
        "bipartite": np.True_,
        "features": "amount",
        "missing": "fill",
    }
    engine.train(frame[:100], checkpoint=tmp_path, steps=1, **reading, **SMALL)
    trained = engine.train(frame[:100], checkpoint=tmp_path, resume=True, steps=3).model
    expected = trained.score(engine.load_graph(frame[:100], **reading), device="cpu")
    frame.loc[100:, "amount"] *= 1e12
    frame.to_csv(later := tmp_path / "later.csv", index=False)
    for source in (frame, later):
        pd.testing.assert_frame_equal(trained.score(source, device="cpu")[:100], expected, rtol=0, atol=1e-6)
    merged = engine.load_graph(frame[:100], **reading | {"bipartite": False})
    with pytest.raises(engine.InputError, match="trained on a bipartite graph"):
        trained.score(merged)
    assert "training mean" in str(trained.score(merged, bipartite=False, device="cpu").attrs["warnings"])


def test_a_model_keeps_its_class_when_another_takes_the_name():
    def defined(factor):
        class Mine(JODIE):
            def embed(self, roots):
                return factor * super().embed(roots)

        return Mine

    graph = random_graph(events=100)
    first = engine.train(graph, model=defined(1), steps=1, **SMALL).model
    before = first.score(graph, device="cpu")
    engine.train(graph, model=defined(5), steps=1, **SMALL)
    assert first.score(graph, device="cpu").equals(before)


def test_a_time_may_be_a_date_where_the_graphs_are():
    frame = payments(60).assign(time=pd.date_range("2024-01-01", periods=60, freq="h"))
    trained = engine.train(frame, steps=1, **SMALL).model
    first, *others = (
        trained.embeddings(frame, time=time, device="cpu")
        for time in (
            1706745600,
            "2024-02-01",
            "2024-02-01T01:00+01:00",
            pd.Timestamp(2024, 2, 1),
            "1706745600",
        )
    )
    assert all(map(first.equals, others)) and not first.equals(trained.embeddings(frame, device="cpu"))
    with pytest.raises(engine.InputError, match="or a date such as"):
        trained.embeddings(frame, time="01/02/2025")


def test_users_and_items_with_equal_ids_are_told_apart():
    src, dst, times = random_events(300, nodes=12)
    frame = pd.DataFrame({"user": src, "item": dst + 3, "time": times})
    trained = engine.train(frame, steps=3, **SMALL).model
    embeddings = trained.embeddings(frame, device="cpu")
    assert embeddings.shape == (24, 12)
    assert sorted(embeddings.loc["destination"].index) == list(range(3, 15))
    assert trained.score_links(frame, 5.0, [5, 14], device="cpu")["source"].tolist() == [5, 5]
    assert "the source '14', have no event" in trained.score_links(frame, [14], [5]).attrs["warnings"][0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["tgcn", "evolvegcn", "dysat"])
def test_a_snapshot_model_scores_each_link_and_embeds_after_the_last_snapshot(name, device):
    frame = payments().drop(columns="amount")
    trained = engine.train(frame, model=name, window=40, stride=20, dim=8, epochs=1, device="cpu").model
    scored = trained.score(frame, device=device)
    assert scored["source"].tolist() == frame["src"][100:].tolist()
    assert scored["snapshot"].tolist() == [4 + number // 20 for number in range(300)]
    # The same weights, as if trained on the graph without its last links.
    past, following = frame[:380], frame[380:]
    earlier = engine.train(past, model=name, window=40, stride=20, dim=8, steps=1, device="cpu").model
    links = dataclasses.replace(earlier, weights=trained.weights).score_links(
        past, following["src"], following["dst"], device=device
    )
    np.testing.assert_allclose(links["score"], scored["score"][-20:], atol=1e-5)


def test_a_forecaster_embeds_but_has_no_links():
    trained = engine.train("traffic", model="tgcn", dim=8, steps=1, device="cpu").model
    assert trained.embeddings("traffic", device="cpu").shape == (324, 8)
    with pytest.raises(engine.InputError, match="forecasts signals"):
        trained.score("traffic", device="cpu")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.score(random_graph(events=50)), r"1 edge features \(--features amount\)"),
        (lambda model: model.score(payments(), dim=3), "Unknown option 'dim'"),
        (lambda model: model.embeddings(payments(), time=5), "after the last event's"),
        (lambda model: model.score_links(payments(), ["n1"] * 2, ["n2"] * 3), "2 sources and 3 destinations"),
    ],
)
def test_a_question_that_does_not_fit_is_refused(model, ask, message):
    with pytest.raises(engine.InputError, match=message):
        ask(model)


def test_the_commands_write_tables_in_which_ids_stay_text(tmp_path, model):
    def run(*arguments):
        done = CliRunner().invoke(
            build(), [*map(str, arguments), "--device=cpu", "--json"], catch_exceptions=False
        )
        return json.loads(done.stdout)

    payments().to_csv(graph := tmp_path / "payments.csv", index=False)
    folder = ["--checkpoint", tmp_path / "run"]
    run("train", graph, *folder, "--features=amount", "--dim=12", "--steps=1", "--threads=1")
    assert len(run("train", graph, *folder, "--features=amount", "--resume", "--steps=2")["losses"]) == 2
    assert run("score", graph, *folder, "--out", tmp_path / "scores.csv.gz")["rows"] == 400
    scores = pd.read_csv(tmp_path / "scores.csv.gz")
    assert scores["source"].tolist() == payments()["src"].replace("=1+1", "'=1+1").tolist()
    assert scores["score"].between(0, 1).all()
    run("embed", graph, *folder, "--out", tmp_path / "nodes.parquet")
    nodes = pd.read_parquet(tmp_path / "nodes.parquet")
    assert list(nodes) == ["node", *(f"z{number}" for number in range(12))]
    assert set(nodes["node"]) == {*payments()["src"], *payments()["dst"]}
    with pytest.raises(engine.InputError, match="would replace the input"):
        run("score", graph, *folder, "--out", graph)
    with pytest.raises(engine.InputError, match="which would be lost"):
        model.save(tmp_path / "run")
