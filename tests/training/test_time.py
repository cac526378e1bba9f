"""An event's score depends on strictly earlier events only, and not on the unit of time."""

import numpy as np
import pytest

import engine
from engine.graphs.windows import cut_snapshots
from engine.models.jodie import JODIE
from engine.training.events.event_stages import EventStages
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.snapshots.snapshot_stages import SnapshotStages
from tests.support import DEVICES
from tests.training.helpers import MODES, SMALL, VARIANTS, in_mode, random_events, trainer_for


def mirrored(pairs=6000, nodes=1000, each=200):
    """Each time has random pairs and then the same pairs reversed, so only a leak can predict one."""
    ends = np.random.default_rng(0).integers(nodes, size=(2, pairs // each, each))
    src, dst = np.concatenate([ends, ends[::-1]], axis=2).reshape(2, -1)
    return src, dst, np.arange(2 * pairs) // (2 * each)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["tgn", "jodie", "apan", "tgcn", "evolvegcn", "dysat"])
def test_pairs_repeated_within_their_time_cannot_be_learned(model, device):
    options = {"dim": 16, "learning_rate": 1e-2, "epochs": 2, "threads": 1, "device": device}
    assert engine.train(mirrored(), model=model, **options).test_ap == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_on_noise_with_ties_the_mrr_is_that_of_chance(variant, device):
    """Among 3 negatives. A leak of the reversed pair would put half of the events first."""
    options = SMALL | VARIANTS[variant] | {"batch_size": 50, "learning_rate": 3e-3, "device": device}
    result = engine.train(
        mirrored(800, 200, 40), epochs=1, eval_negatives=3, split="0.5,0.05,0.45", **options
    )
    assert result.test_mrr == pytest.approx(np.mean(1 / np.arange(1, 5)), abs=0.04)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("strategy", ["serial", "microbatch", "hierarchical", "lookahead", "stale"])
@pytest.mark.parametrize("model", ["tgn", "jodie", "apan"])
@pytest.mark.pairwise
def test_no_score_depends_on_another_event_of_its_time(monkeypatch, model, strategy, mode):
    assert_own_time_is_unseen(model=model, strategy=strategy, **in_mode(mode, monkeypatch))


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("variant", VARIANTS)
def test_nor_does_any_with_further_hops_pair_history_or_no_memory(monkeypatch, variant, mode):
    assert_own_time_is_unseen(**VARIANTS[variant], **in_mode(mode, monkeypatch))


def assert_own_time_is_unseen(**options):
    times = np.repeat(np.arange(6), [25, 30, 7, 90, 8, 40])
    src, dst = np.random.default_rng(0).integers(8, size=(2, 200))
    features, changed = np.random.default_rng(0).normal(size=(200, 3)), slice(62, 152, 2)
    options |= {"chunks": 2, "depth": 1, "time_scale": 1}

    def logits():
        graph = engine.load_graph((src, dst, times), edge_features=features)
        return trainer_for(graph, **options).evaluate(range(200)).values

    before = logits()
    src[changed], features[changed] = (src[changed] + 3) % 8, features[changed] + 5
    after = logits()
    np.testing.assert_allclose(after[:, 63:152:2], before[:, 63:152:2], rtol=0, atol=1e-6)
    assert np.abs(after[:, 180:] - before[:, 180:]).max() > 1e-4


@pytest.mark.parametrize(("window", "stride"), [(40, 10), (25, 25), (10, 30)])
def test_snapshots_and_their_parts_hold_only_earlier_times(window, stride):
    times = np.sort(np.random.default_rng(0).integers(40, size=1000))
    sequence = cut_snapshots(engine.load_graph((*random_events(1000)[:2], times)), str(window), str(stride))
    dataset = SnapshotDataset(sequence, 2)
    predicted = [times[dataset.links_after(step)] for step in range(dataset.test.stop)]
    for step, links in enumerate(predicted):
        held = times[sequence.edges_of(step)]
        assert not (len(held) and len(links)) or held.max() < links.min()
        assert step < 4 or len(held) == window
    train, validation, test = (
        np.concatenate(predicted[part.start : part.stop])
        for part in (dataset.train, dataset.validation, dataset.test)
    )
    assert train.max() < validation.min() and validation.max() < test.min()
    if stride <= window:
        assert np.concatenate(predicted).tolist() == times[window:].tolist()


@pytest.mark.parametrize("model", ["tgn", "tgcn"])
@pytest.mark.parametrize("times", [1, 2])
def test_too_few_times_are_not_evaluated_but_can_be_timed(model, times):
    events = (*random_events(600)[:2], np.arange(600) * times // 600)
    options = {"model": model, "dim": 4, "threads": 1, "device": "cpu"}
    with pytest.raises(engine.InputError, match="too few distinct times"):
        engine.train(events, **options)
    runs = engine.compare(
        events, strategy=["serial", "lookahead"], depth=1, steps=2, repeats=2, **options
    ).runs
    assert [(run.steps, run.matches) for run in runs] == [(2, True)] * 2


def test_a_comparisons_accuracy_leaves_out_the_time_at_which_training_stopped():
    events = (*random_events(400)[:2], np.repeat(np.arange(5), [20, 200, 60, 60, 60]))
    options = {**SMALL, "strategy": ["dedup", "stale"], "steps": 2, "repeats": 2}
    within, beyond = (engine.compare(events, accuracy_steps=steps, **options).runs[1] for steps in (8, 10))
    assert within.ap is None and beyond.ap is not None


@pytest.mark.parametrize(
    ("options", "factor"),
    [
        *(
            ({"model": model}, factor)
            for model in ("tgn", "jodie", "apan")
            for factor in (10**3, 10**9, 1 / 86_400)
        ),
        *(({**each, "steps": 6}, factor) for each in VARIANTS.values() for factor in (10**9, 1 / 86_400)),
    ],
    ids=str,
)
def test_the_unit_of_time_changes_losses_only_by_rounding(options, factor):
    src, dst, _ = random_events(600)
    times = 10**9 + np.random.default_rng(0).integers(5, size=600).cumsum()
    expected, scaled = (
        engine.train((src, dst, each), epochs=1, **SMALL | options) for each in (times, times * factor)
    )
    np.testing.assert_allclose(scaled.losses, expected.losses, rtol=0, atol=1e-4)
    assert scaled.config.time_scale == pytest.approx(expected.config.time_scale * factor)


@pytest.mark.real_graphs
def test_the_unit_of_time_leaves_the_accuracy_on_a_real_graph(real_graph):
    graph = engine.load_graph(real_graph("CollegeMsg.txt.gz"))
    src, dst, times = graph.src[:20_000], graph.dst[:20_000], graph.times[:20_000]
    options = {"model": "jodie", "dim": 32, "learning_rate": 1e-3, "epochs": 2, "threads": 1, "device": "cpu"}
    scores = [engine.train((src, dst, times * unit), **options).test_ap for unit in (1, 10**9, 1 / 86_400)]
    assert min(scores) > 0.85 and np.ptp(scores) < 0.01


def test_the_time_scale_is_from_training_events_and_ages_keep_the_files_unit():
    ages = set()

    class Watching(JODIE):
        def embed(self, roots):
            ages.update(roots.age.tolist())
            return super().embed(roots)

    times = np.r_[np.arange(70) * 512, 10**6 + np.arange(30) * 10**5]
    result = engine.train((np.zeros(100, int), np.ones(100, int), times), model=Watching, steps=3, **SMALL)
    assert (result.config.time_scale, ages) == (2, {-1, 512})


@pytest.mark.parametrize(
    ("stages", "options"),
    [(EventStages, SMALL), (SnapshotStages, {"model": "tgcn", "dim": 4, "device": "cpu"})],
)
def test_training_draws_no_negative_from_nodes_that_only_later_events_reach(monkeypatch, stages, options):
    src, dst = np.random.default_rng(0).integers(10, size=(2, 1000))
    dst[800:] += 10 + np.arange(200)
    graph, embed, drawn = engine.load_graph((src, dst, np.arange(1000))), stages._embed, {True: [], False: []}

    def watching(self, plan, batch):
        negatives = plan.row_node[plan.seeds.row.chunk(3)[2]][plan.seeds.weight > 0]
        drawn[self.model.training] += graph.node_ids[negatives.numpy()].tolist()
        embed(self, plan, batch)

    monkeypatch.setattr(stages, "_embed", watching)
    engine.train(graph, epochs=1, **options)
    assert set(drawn[True]) == set(range(10)) and np.mean(np.array(drawn[False]) >= 10) > 0.8
