"""Events are classified by a column of labels, which never becomes an input."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import engine
from benchmarks.cards import generate_payments, share_recommended
from tests.support import DEVICES
from tests.training.helpers import MODES, SMALL, assert_exact, epoch_losses, in_mode

TABLE, USUAL = generate_payments(8000, cards=60, shops=40)
QUICK = {"features": "amount", "dim": 16, "epochs": 3, "batch_size": 100, "threads": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def large():
    return engine.train(TABLE, label="large", **QUICK)


def test_large_amounts_are_found_and_the_scores_are_those_of_the_labelled_test_events(large):
    scored = large.model.score(TABLE.drop(columns="large"), device="cpu").join(TABLE["large"], on="row")[
        6800:
    ]
    assert large.test_auc > 0.98 and large.trivial["features alone"].auc > 0.98
    assert large.test_auc == pytest.approx(roc_auc_score(scored["large"], scored["score"]), abs=0.002)
    assert large.test_ap == pytest.approx(average_precision_score(scored["large"], scored["score"]), abs=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_an_events_own_amount_moves_its_score_and_its_label_does_not(large, device):
    def score(**changes):
        event = TABLE[-1:].assign(**{"time": TABLE["time"].max() + 9, "amount": 20.0} | changes)
        return large.model.score(event, device=device)["score"].item()

    assert score(large=1) == score(large=0) == score(large="soon") < 0.1 < 0.5 < score(amount=1e6)


def test_an_unusual_shop_is_found_where_the_features_show_nothing():
    result = engine.train(TABLE, label="elsewhere", **QUICK)
    assert result.test_auc > 0.9 and result.trivial["features alone"].auc < 0.7


def test_shuffled_labels_score_as_chance():
    labels = np.random.default_rng(0).random(len(TABLE)) < 0.3
    result = engine.train(TABLE.assign(noise=labels), label="noise", **QUICK | {"epochs": 1})
    assert result.test_auc == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "options",
    [{"placement": "host"}, {"model": "apan"}, {"model": "dygformer", "neighbours": 1}],
    ids=["tgn", "apan", "dygformer"],
)
def test_a_classifier_is_exact_under_a_pipeline(mode, options, monkeypatch):
    table = TABLE[:1500].assign(large=TABLE["large"].where(TABLE.index % 3 > 0))
    graph = engine.load_graph(table, features="amount", label="large")
    expected = epoch_losses(graph, strategy="serial", kernels="reference", **options)
    assert_exact(epoch_losses(graph, **options, **in_mode(mode, monkeypatch)), expected)


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [
        ("0", "1", None),
        ("0.0", "1.0", None),
        ("FALSE", "True", None),
        ("-1", "1", None),
        ("none", " Stolen", None),
        ("a", "b", "B"),
    ],
)
def test_labels_are_read_however_they_are_spelt_and_follow_their_rows(tmp_path, no, yes, positive):
    spelt = [no, yes, "", no, "NA", no]
    rows = "".join(f"{row},{row + 1},{10 - row},{label},0.5\n" for row, label in enumerate(spelt))
    (path := tmp_path / "g.csv").write_text("src,dst,time,feature_0,feature_1\n" + rows)
    graph = engine.load_graph(path, label="feature_0", positive=positive)
    assert graph.labels.tolist() == [0, -1, 0, -1, 1, 0] and graph.edge_feature_names == ("feature_1",)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"features": "amount,large"}, "also given as an input"),
        ({"large": np.arange(600) % 3}, {}, "Name the class to find with --positive"),
        ({"large": np.where(np.arange(600) % 9, None, "fraud")}, {}, "needs two classes"),
        ({"large": np.arange(600) < 30}, {}, "No event in the validation part.*positive label"),
        ({}, {"positive": "2"}, "--positive is '2'"),
        ({}, {"eval_negatives": "all"}, "are for predicting links"),
        ({}, {"model": "tgcn", "batch_size": 200}, "--label is for event models"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(changes, options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.train(TABLE[:600].assign(**changes), label="large", **QUICK | options)


def test_a_classifier_resumes_goes_on_and_may_start_from_a_model_of_links(tmp_path):
    past, options = TABLE[:2000], SMALL | {"features": "amount"}
    links = engine.train(past, steps=3, checkpoint=tmp_path / "links", **options).model
    options |= {"label": "elsewhere", "start_from": tmp_path / "links"}
    whole = engine.train(past, steps=9, **options)
    engine.train(past, steps=4, checkpoint=tmp_path / "run", **options)
    assert engine.train(past, steps=9, checkpoint=tmp_path / "run", resume=True).losses == whole.losses
    assert (whole.model.weights["cell.weight_ih"] - links.weights["cell.weight_ih"]).abs().max() < 0.02
    model = engine.load_model(tmp_path / "run")
    day, expected = (
        model.score(part, device="cpu")["score"][-100:] for part in (TABLE[2000:2100], TABLE[:2100])
    )
    np.testing.assert_allclose(day, expected, atol=1e-5)
    with pytest.raises(engine.InputError, match="classifies events"):
        model.recommend()
    with pytest.raises(engine.InputError, match="other feature values"):
        engine.train(
            past.assign(elsewhere=past["elsewhere"].to_numpy()[::-1]),
            checkpoint=tmp_path / "run",
            resume=True,
        )


@pytest.fixture(scope="module")
def recommender():
    return engine.train(TABLE, pair_history=True, **QUICK | {"epochs": 1}).model


@pytest.mark.parametrize("device", DEVICES)
def test_pair_history_recommends_a_cards_usual_shops(recommender, device):
    assert share_recommended(recommender.recommend(top=3, device=device), USUAL) >= 0.9


def test_recommendations_are_the_best_of_score_links_and_may_leave_out_what_was_seen(
    recommender, monkeypatch
):
    monkeypatch.setattr("engine.training.live.recommend._CANDIDATES_AN_EVENT", 7)
    monkeypatch.setattr("engine.training.live.recommend._PAIRS_AT_ONCE", 80)
    cards, shops = ["card 7", "new card", "card 3"], TABLE["shop"].unique()
    for excluded in (False, True):
        found = recommender.recommend(top=100, sources=cards, exclude_seen=excluded, device="cpu")
        for card in cards:
            seen = TABLE["shop"][TABLE["card"] == card] if excluded else []
            links = recommender.score_links(None, card, np.setdiff1d(shops, seen), device="cpu")
            own, best = found[found["source"] == card], links.sort_values("score", ascending=False)
            assert own["rank"].tolist() == list(range(1, len(best) + 1))
            pd.testing.assert_series_equal(
                *(each.set_index("destination")["score"].sort_index() for each in (own, best)), atol=1e-6
            )
            assert own["score"].is_monotonic_decreasing
