"""Negatives, ranks, splits and early stopping, against brute force and the published figures."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch

import engine
from engine.config import RunConfig
from engine.graphs.stored import open_graph, store_graph
from engine.plan.buffer import NONE
from engine.plan.random import EVALUATION_EPOCH, permute
from engine.plan.ranking import FIRST_RANKED
from engine.training.datasets import Datasets
from engine.training.events import negatives
from engine.training.events.evaluator import EventEvaluator
from engine.training.tasks.metrics import link_scores
from tests.training.helpers import MODES, SMALL, VARIANTS, in_mode, random_events, random_graph, trainer_for

GRAPH = random_graph(400, 25, 2)


def sampled(graph, **options):
    """The dataset, and each evaluated event's candidates over all rounds."""
    config = RunConfig(**options)
    dataset = Datasets(graph)[config]
    sampler = negatives.choose_negatives(dataset, config, {})
    events = range(dataset.train.stop, graph.events)
    rounds = [sampler.sample(events, config.seed, EVALUATION_EPOCH, each) for each in range(sampler.rounds)]
    return dataset, np.hstack([rounds[0], *(each[:, FIRST_RANKED:] for each in rounds[1:])])


def true_destinations(graph, event):
    return set(graph.dst[(graph.src == graph.src[event]) & (graph.times == graph.times[event])].tolist())


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr(negatives, "_NEIGHBOURS_A_ROUND", 1)


@pytest.mark.parametrize("size", [1, 2, 7, 64, 65, 1000])
def test_a_permutation_has_every_element_once(size):
    assert sorted(permute(position, size, 5) for position in range(size)) == list(range(size))


def test_a_permutations_first_elements_are_uniform_and_unrelated():
    firsts = np.array([[permute(position, 40, key) for position in range(2)] for key in range(16_000)])
    for values, kinds in ((firsts[:, 0], 40), (np.diff(firsts)[:, 0] % 40 - 1, 39)):
        assert np.bincount(values) == pytest.approx([len(values) / kinds] * kinds, rel=0.2)


@pytest.mark.parametrize("count", ["all", 7, 24, 1000])
def test_an_event_is_ranked_among_distinct_destinations_that_its_source_does_not_reach_then(
    count, monkeypatch
):
    src, dst, times = random_events(400, 25)
    graph = engine.load_graph((src % 3, dst, times))
    dataset, whole = sampled(graph, eval_negatives=count)
    monkeypatch.setattr(negatives, "_NEIGHBOURS_A_ROUND", 1)
    _, in_rounds = sampled(graph, eval_negatives=count, seed=9, batch_size=7)
    most_true = 0
    for event, row, other in zip(range(dataset.train.stop, 400), whole, in_rounds, strict=True):
        ranked, allowed = (
            row[2:][row[2:] != NONE].tolist(),
            set(graph.dst.tolist()) - true_destinations(graph, event),
        )
        assert len(set(ranked)) == len(ranked) == min(len(allowed), 99 if count == "all" else count)
        assert set(ranked) <= allowed and other[other != NONE].tolist() == [*row[:2], *ranked]
        most_true = max(most_true, len(true_destinations(graph, event)))
    assert most_true > 2


@pytest.mark.parametrize("kind", ["historical", "inductive"])
def test_historical_negatives_were_seen_before_their_batch_and_are_absent_from_it(kind):
    graph = random_graph(4000, 120, 0)
    dataset, candidates = sampled(graph, eval_negatives=kind, seed=3, batch_size=7)
    np.testing.assert_array_equal(candidates, sampled(graph, eval_negatives=kind)[1])
    pairs, short = list(zip(graph.dst.tolist(), graph.src.tolist(), strict=True)), 0
    for part in (dataset.validation, dataset.test):
        for start in part[::200]:
            batch = range(start, min(start + 200, part.stop))
            since, until = graph.times.searchsorted([graph.times[start], graph.times[batch[-1]] + 1])
            during = set(pairs[since:until])
            eligible = set(pairs[:since]) - during - set(pairs[: part.start] if kind == "inductive" else ())
            drawn = [tuple(candidates[event - dataset.train.stop, 1:].tolist()) for event in batch]
            assert during.isdisjoint(drawn)
            assert len(set(drawn[: len(eligible)]) & eligible) == min(len(eligible), len(batch))
            short += len(eligible) < len(batch)
    assert (short > 0) == (kind == "inductive")


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("kind", ["all", "historical"])
@pytest.mark.parametrize(
    "options",
    [
        {"model": "apan", "pair_history": True},
        VARIANTS["two layers"],
        VARIANTS["dygformer"],
        VARIANTS["tpnet"],
    ],
    ids=str,
)
def test_every_negative_scores_as_it_would_as_an_event(monkeypatch, short_rounds, options, kind, mode):
    """The last batch is one time, so each of its candidates can be asked about as a next event."""
    src, dst, _ = random_events(60, 9)
    nodes = {"node_features": np.random.default_rng(0).normal(size=(9, 3))}  # so that no two candidates tie
    graph = engine.load_graph((src, dst, np.minimum(np.arange(60), 50)), random_edge_features=2, **nodes)
    options = SMALL | options | in_mode(mode, monkeypatch) | {"batch_size": 10, "split": (29, 49)}
    result = engine.train(graph, epochs=1, eval_negatives=kind, **options | {"learning_rate": 0})
    _, candidates = sampled(graph, eval_negatives=kind, split=(29, 49))
    sources, destinations = np.repeat(graph.src[50:, None], candidates.shape[1], 1), candidates[-10:]
    if kind == "historical":
        sources, destinations = np.c_[graph.src[50:], candidates[-10:, 2]], candidates[-10:, :2]
    earlier = engine.load_graph(
        (src[:50], dst[:50], np.arange(50)), edge_features=graph.edge_features[:50], **nodes
    )
    asked = (graph.node_ids[each.ravel()] for each in (sources, destinations))
    scores = (
        result.model.score_links(earlier, *asked, time=50, device="cpu")["score"].to_numpy().reshape(10, -1)
    )
    if kind == "all":
        above = ((scores[:, 2:] > scores[:, :1] + 1e-7) & (destinations[:, 2:] != NONE)).sum(axis=1)
        assert result.test_mrr == pytest.approx(np.mean(1 / (1 + above))) and above.std() > 0
    else:
        assert result.test_ap == pytest.approx(link_scores([scores.T]).ap)


class Constant(engine.EventModel):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.logit = torch.nn.Parameter(torch.zeros(()))

    def score_pairs(self, roots, pairs):
        return pairs.ends(roots.age)[1] * 0 + self.logit


def test_a_tie_counts_a_half_and_a_model_that_loses_to_edgebank_is_told_so():
    result = engine.train("repeats", model=Constant, eval_negatives=20, epochs=1, threads=1, device="cpu")
    assert (result.test_mrr, result.test_hits_at_10, result.test_ap) == (pytest.approx(1 / 11), 0, 0.5)
    assert (
        f"loses to EdgeBank, which only predicts that a link will recur: its test MRR is {1 / 11:.3f}"
        in result.warnings[-1]
    )


def test_pair_history_beats_edgebank_where_links_recur():
    options = {"model": "jodie", "dim": 4, "eval_negatives": 50, "epochs": 1, "threads": 1, "device": "cpu"}
    result = engine.train("repeats", pair_history=True, **options)
    assert result.test_mrr > result.trivial["edgebank"].mrr > 0.2 and not result.warnings


def test_ranking_leaves_ap_as_it_is_with_one_random_negative(short_rounds):
    plain, ranked = (
        engine.train(GRAPH, epochs=2, eval_negatives=kind, **SMALL) for kind in ("random", "all")
    )
    assert ranked.losses == plain.losses and plain.test_mrr is None
    # A random negative may be the true destination, and rounding then decides their order.
    assert [each.val_ap for each in ranked.epochs] == pytest.approx(
        [each.val_ap for each in plain.epochs], abs=0.003
    )


def test_evaluations_negatives_do_not_depend_on_the_seed():
    logits = []
    for seed in (0, 5):
        trainer = trainer_for(GRAPH, seed=seed)
        trainer.model.load_state_dict(logits[0][0] if logits else trainer.model.state_dict())
        logits.append((trainer.copy_weights(), trainer.evaluate(trainer.dataset.test).values))
    np.testing.assert_array_equal(logits[0][1], logits[1][1])


@pytest.mark.real_graphs
@pytest.mark.parametrize(
    ("file", "options", "score", "published", "tolerance"),
    [
        ("wikipedia.csv", {"eval_negatives": "all"}, "mrr", 0.495, 0.005),
        ("wikipedia.csv", {"withhold": 0.1}, "ap", 0.904, 0.01),
        ("CollegeMsg.txt.gz", {"withhold": 0.1}, "ap", 0.762, 0.01),
    ],
)
def test_edgebank_has_its_published_scores(real_graph, file, options, score, published, tolerance):
    config = RunConfig(**options)
    scores = EventEvaluator(Datasets(real_graph(file))[config], config, {}).trivial_scores()["edgebank"]
    assert getattr(scores, score) == pytest.approx(published, abs=tolerance)


def test_withheld_nodes_are_new_to_training_and_their_events_are_seen_in_evaluation():
    config = RunConfig(withhold=0.2)
    dataset = Datasets(GRAPH)[config]
    known = EventEvaluator(dataset, config, {}).known
    before, after = (
        {*each.graph.src[each.train].tolist(), *each.graph.dst[each.train].tolist()}
        for each in (dataset, known)
    )
    assert len(before - after) == GRAPH.nodes // 5 and len(known.test) == len(dataset.test)

    whole, withheld = (
        engine.train(GRAPH, epochs=1, withhold=share, **SMALL | {"learning_rate": 0, "time_scale": 9})
        for share in (0, 0.2)
    )
    assert len(withheld.losses) < len(whole.losses) and withheld.test_ap == pytest.approx(whole.test_ap)
    assert whole.new_node_ap is None and withheld.new_node_ap not in (None, withheld.test_ap)
    assert withheld.trivial["edgebank"] != whole.trivial["edgebank"]


def test_withholding_every_training_event_is_refused():
    with pytest.raises(engine.InputError, match="no training event"):
        engine.train((np.zeros(40, int), 1 + np.arange(40) % 2, np.arange(40)), withhold=0.9)


def test_new_nodes_events_are_scored_on_their_own():
    """Training's nodes only ever meet themselves, and the new ones never do."""
    nodes = np.random.default_rng(0).integers(20, size=2000)
    new = (np.arange(2000) > 1700) & (np.arange(2000) % 2 == 0)
    events = (np.where(new, 20 + np.arange(2000), nodes), nodes, np.arange(2000))
    result = engine.train(
        events, pair_history=True, eval_negatives="all", epochs=1, **SMALL | {"model": "jodie"}
    )
    assert result.new_node_mrr < 0.3 and 2 * result.test_mrr - result.new_node_mrr == pytest.approx(
        1, abs=0.02
    )


def test_patience_stops_a_run_and_a_resumed_one_alike(tmp_path):
    options = SMALL | {"model": "jodie", "learning_rate": 0.03, "eval_negatives": 5, "checkpoint": tmp_path}
    result = engine.train(GRAPH, patience=2, **options)
    scores = [epoch.val_mrr for epoch in result.epochs]
    assert (result.config.epochs, result.best_epoch) == (100, np.argmax(scores)) and len(
        scores
    ) == result.best_epoch + 3
    again = engine.train(GRAPH, checkpoint=tmp_path, resume=True)
    assert (again.losses, again.test, again.trivial) == (result.losses, result.test, result.trivial)
    assert len(engine.train(GRAPH, checkpoint=tmp_path, resume=True, patience=3).epochs) > len(scores)


def write_payments(path):
    days = pd.date_range("2024-01-01", periods=100)
    amounts = np.r_[np.arange(50) % 2, np.full(50, 1000)]
    pd.DataFrame(
        {
            "from": [f"u{i % 7}" for i in range(100)],
            "to": [f"s{i % 5}" for i in range(100)],
            "date": days,
            "amount": amounts,
        }
    ).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("split", ["0.5,0.2,0.3", "50, 20, 30", (0.5, 0.2, 0.3), "2024-02-19,2024-03-10"])
def test_a_chosen_split_also_decides_what_features_are_standardised_on(tmp_path, split):
    dataset = Datasets(write_payments(tmp_path / "payments.csv"), features=["amount"])[RunConfig(split=split)]
    assert (dataset.train.stop, dataset.validation.stop) == (50, 70)
    assert dataset.graph.feature_scales == (
        ("amount", pytest.approx(0.5, abs=1e-3), pytest.approx(0.5, abs=1e-3)),
    )
    np.testing.assert_allclose(dataset.graph.edge_features[:2, 0], [-1, 1], atol=1e-3)


def with_gaps(gaps, column="amount"):
    """The training part of `HALF` has values of mean 1 and deviation 1, and later ones are far larger."""
    amounts = np.r_[np.arange(50) % 2 * 2.0, np.full(50, 1000)]
    amounts[gaps] = np.nan
    ends = {"user_id": np.arange(100) % 7, "item_id": np.arange(100) % 5}
    return pd.DataFrame({**ends, "timestamp": range(100), "state_label": 0, column: amounts})


HALF, FILLING = "0.5,0.2,0.3", {"missing": "fill", "bipartite": True}


@pytest.mark.parametrize(("features", "expected"), [(["amount"], [0, -1, 1, 0]), (None, [1, 0, 2, 1])])
def test_gaps_get_the_mean_of_the_chosen_splits_training_part(tmp_path, features, expected):
    """The columns that JODIE's layout brings are filled too, though not standardised."""
    column = features[0] if features else "comma_separated_list_of_features"
    with_gaps([0, 1, 80], column)[::-1].to_csv(path := tmp_path / "gaps.csv", index=False)
    graph = engine.load_graph(path, features=features, **FILLING)
    for source in (graph, engine.load_graph(graph, rows=90)):
        made = Datasets(source)[RunConfig(split="49,69")].graph
        np.testing.assert_allclose(made.edge_features[[0, 2, 3, 80], 0], expected, atol=1e-3)


def test_a_split_whose_training_part_has_only_gaps_is_refused():
    with pytest.raises(engine.InputError, match="no training event has a value of the feature 'amount'"):
        engine.train(with_gaps(range(50)), features=["amount"], split=HALF, **FILLING)


def test_a_run_with_features_and_a_chosen_split_resumes(tmp_path):
    events, options = with_gaps([0, 1, 80]), SMALL | FILLING | {"features": ["amount"], "split": HALF}
    engine.train(events, epochs=1, checkpoint=tmp_path, **options)
    resumed = engine.train(events, epochs=2, checkpoint=tmp_path, resume=True)
    assert resumed.losses == engine.train(events, epochs=2, **options).losses


def write_negatives(path, rows):
    pd.DataFrame(rows, columns=["from", "to", "date"]).to_csv(path, index=False)
    return path


def test_a_table_that_lists_every_destination_ranks_as_all_does(tmp_path, short_rounds):
    events = write_payments(tmp_path / "payments.csv")
    rows = [
        (source, f"s{shop}", date)
        for source, _, date, _ in pd.read_csv(events).to_numpy()
        for shop in range(5)
    ]
    table = write_negatives(tmp_path / "negatives.csv", [*rows[::-1], *rows[-9:]])
    listed, every = (engine.train(events, eval_negatives=kind, epochs=1, **SMALL) for kind in (table, "all"))
    assert (listed.test, listed.trivial) == (every.test, every.trivial) and listed.test_mrr < 1


@pytest.mark.parametrize(("count", "warned"), [(4, False), (5, True)])
def test_more_negatives_than_there_are_get_a_warning(tmp_path, count, warned):
    config = RunConfig(eval_negatives=str(count))
    evaluator = EventEvaluator(Datasets(write_payments(tmp_path / "payments.csv"))[config], config, {})
    assert any("has only 5 destinations" in each for each in evaluator.warnings) == warned


def test_workers_know_the_ids_in_a_file_of_negatives(tmp_path, monkeypatch):
    @contextmanager
    def launch_here(task, workers, graphs, job, progress, models):
        store_graph(graphs[0], tmp_path / "graph")
        job = json.loads(json.dumps(job))
        job["config"]["workers"] = 1
        task([open_graph(tmp_path / "graph", type(graphs[0]))], job, progress, tmp_path / "out")
        yield tmp_path / "out"

    monkeypatch.setattr("engine.training.train.launch", launch_here)
    events = write_payments(tmp_path / "payments.csv")
    rows = pd.concat(pd.read_csv(events).assign(to=shop) for shop in ("s1", "s3"))
    options = SMALL | {"epochs": 1, "eval_negatives": write_negatives(tmp_path / "shown.csv", rows)}
    assert engine.train(events, workers=2, **options).test == engine.train(events, **options).test


@pytest.mark.parametrize("options", [{}, {"pair_history": True, "withhold": 0.1}])
def test_negatives_for_test_alone_leave_validation_the_default_ones(tmp_path, short_rounds, options):
    events = write_payments(tmp_path / "payments.csv")
    rows = pd.concat(pd.read_csv(events)[85:].assign(to=f"s{shop}") for shop in range(5))
    listed, every, default = (
        engine.train(events, eval_negatives=kind, epochs=1, **SMALL | options)
        for kind in (write_negatives(tmp_path / "shown.csv", rows), "all", "random")
    )
    assert (listed.best, listed.test, listed.trivial) == (default.best, every.test, every.trivial)
    assert listed.warnings[0].startswith("shown.csv lacks negatives for events of validation")
    assert not any("lacks" in warning for warning in every.warnings + default.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eval_negatives": "historic"}, "there is no file historic. Did you mean 'historical'"),
        ({"eval_negatives": 0}, "a whole number from 1, or a file, not '0'"),
        ({"eval_negatives": [("u1", "s9", "2024-04-01")]}, "In the negatives, .* has no destination 's9'"),
        ({"eval_negatives": [("u1", "s2", "2024-03-26")]}, "no negative for 14 of the 15 test .* 'u2' at"),
        ({"eval_negatives": "all", "steps": 2}, "--eval-negatives is for evaluation, which --steps skips"),
        ({"split": "0.7,0.2,0.2"}, "add up to 1 or to 100"),
        ({"split": "0.7,0.15"}, "leaves training no event: two values are times, .* from 2024-01-01"),
        ({"split": "2024-02-01,2025-01-01"}, "leaves test no event"),
        ({"split": "spring,summer"}, "two dates, such as"),
        ({"pair_lag": 200}, "Add --pair-history"),
        ({"model": "tgcn", "eval_negatives": "all"}, "--eval-negatives has no meaning for tgcn"),
        (
            {"model": "graphmixer", "layers": 2},
            "--layers has no meaning for graphmixer: it applies to tgn, tgat",
        ),
        ({"model": "tgat", "neighbours": 33}, "from 1 to 32 for tgat"),
        ({"model": "tgat", "heads": 3, "dim": 12}, "must divide the time code's width"),
        ({"model": "tpnet", "strategy": "stale"}, "how node memory is read, and this model has none"),
    ],
)
def test_an_evaluation_that_cannot_be_made_is_refused(tmp_path, options, message):
    if isinstance(rows := options.get("eval_negatives"), list):
        options = {"eval_negatives": write_negatives(tmp_path / "negatives.csv", rows)}
    with pytest.raises(engine.InputError, match=message):
        engine.train(write_payments(tmp_path / "payments.csv"), device="cpu", **options)
