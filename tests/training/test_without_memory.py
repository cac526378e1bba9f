"""Models without memory, ours and users', as they are compared, resumed and asked."""

import numpy as np
import pytest

import engine
from engine.plan.parts import TARGETS
from tests.support import ROOT
from tests.training.helpers import SMALL, VARIANTS, random_graph, trainer_for

EXAMPLE = f"{ROOT}/examples/two_hop_mean.py:TwoHopMean"
OWN = {"model": EXAMPLE, "layers": 2, "neighbours": 3, "model_options": {"margin": 2}}
GRAPH = random_graph(200, 20, 2)


@pytest.mark.parametrize("options", [VARIANTS["tgat"] | {"pair_history": True}, OWN], ids=["tgat", "own"])
def test_they_are_compared_explained_and_predicted_without_read_or_write(tmp_path, options):
    strategies = {"strategy": ["serial", "lookahead"], "steps": 4, "repeats": 2}
    engine.compare(GRAPH, **SMALL | options | strategies).save(tmp_path / "p.dgnn")
    profile = engine.load_profile(tmp_path / "p.dgnn")
    for run in profile.runs:
        assert run.matches and set(run.spans["stage"]) == {"plan", "fetch", "embed", "backward", "step"}
        assert run.traffic.rows_moved == 0
    assert "node memory" not in str(engine.explain(profile))
    predicted = engine.predict(profile, strategy="lookahead", depth=3, workers=2, graph=GRAPH)
    assert predicted.ms_per_step > 0 and "read" not in set(predicted.spans["stage"])
    assert "<html" in engine.export(profile, tmp_path / "p.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [VARIANTS["tpnet"] | {"pair_history": True}, OWN], ids=["tpnet", "own"])
def test_a_resumed_run_is_the_whole_one_and_its_model_scores_a_next_event_as_any_other(tmp_path, options):
    for steps in (5, 9):
        resumed = engine.train(GRAPH, checkpoint=tmp_path, resume=True, steps=steps, **SMALL | options)
    assert resumed.losses == engine.train(GRAPH, steps=9, **SMALL | options).losses
    model, ids = engine.load_model(tmp_path, options["model"]), GRAPH.node_ids
    event = next(at for at in range(190, 200) if GRAPH.times[at] > GRAPH.times[at - 1])
    ends = (ids[GRAPH.src[:event]], ids[GRAPH.dst[:event]], GRAPH.times[:event])
    earlier = engine.load_graph(ends, edge_features=GRAPH.edge_features[:event])
    asked = model.score_links(earlier, ids[GRAPH.src[event]], ids[GRAPH.dst[event]], time=GRAPH.times[event])
    assert asked["score"].item() == pytest.approx(model.score(GRAPH)["score"][event], abs=1e-6)
    with pytest.raises(engine.InputError, match="scores each pair as a whole"):
        model.embeddings(GRAPH)


def test_a_node_is_embedded_once_for_each_time_at_which_it_is_a_neighbour():
    graph, counts = random_graph(400, 12, 0), {}
    for strategy in ("serial", "dedup"):
        trainer = trainer_for(graph, strategy=strategy, **VARIANTS["tgat"])
        trainer.evaluate(trainer.dataset.test[:20])
        counts[strategy] = int(trainer.stages.plan_buffers[0].counts[TARGETS + 1]) - 60
    plan = trainer.stages.plan_buffers[0]
    peers, events = plan.row_node[plan.hops[0].row[:60]].numpy(), plan.hops[0].feature[:60].numpy()
    assert counts["dedup"] == len(set(zip(peers.flat, graph.times[events].flat, strict=True)))
    assert counts["dedup"] < len(set(zip(peers.flat, events.flat, strict=True))) < counts["serial"] == 180


@pytest.mark.parametrize("layers", [2, 3])
def test_merging_targets_leaves_the_count_of_requests(layers):
    options = VARIANTS["tgat"] | {"layers": layers}
    serial, dedup = (
        trainer_for(GRAPH, strategy=name, **options).evaluate(range(200)).traffic
        for name in ("serial", "dedup")
    )
    assert dedup.rows_requested == serial.rows_requested == serial.rows_updated > 5 * dedup.rows_updated


def test_dropout_drops_its_share_anew_in_each_call_and_only_in_training():
    seen = []

    class Dropping(engine.EventModel):
        def embed(self, roots):
            seen.extend(roots.dropout(roots.memory.new_ones(len(roots.age), 500)).numpy() for _ in range(2))
            return roots.memory

    trainer = trainer_for(GRAPH, model=Dropping, dropout=0.25)
    first, second = seen
    assert first.mean() == pytest.approx(1, abs=0.02) and np.unique(first) == pytest.approx([0, 4 / 3])
    for other in (second, np.roll(first, 1, axis=0)):
        assert ((first == 0) & (other == 0)).mean() == pytest.approx(1 / 16, abs=0.01)
    trainer.evaluate(trainer.dataset.test)
    assert (seen[-1] == 1).all()


def test_an_own_option_reaches_the_loss():
    options = SMALL | OWN | {"steps": 1, "dropout": 0}
    low, high = (
        engine.train(GRAPH, **options | {"model_options": f"margin={margin}"}).losses[0]
        for margin in (50, 52)
    )
    assert high - low == pytest.approx(1, abs=1e-3)  # of two candidates, each has half of the weight


class Flat(engine.EventModel):
    def embed(self, roots):
        return roots.memory

    def link_loss(self, logits, weights):
        return logits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (OWN | {"model_options": "margn=2"}, "has no 'margn'. Did you mean 'margin'"),
        (OWN | {"model_options": "margin=wide"}, "takes a value like 1.0, not 'wide'"),
        (OWN | {"layers": 3}, "TwoHopMean takes at most --layers 2"),
        ({"model_options": "margin=2"}, "no meaning for tgn: it applies to your own model"),
        ({"model": type("Empty", (engine.EventModel,), {})}, "has no `embed` or `score_pairs` method"),
        ({"model": Flat}, r"`link_loss` of Flat must return a tensor of \(\(\),"),
    ],
)
def test_a_model_that_cannot_run_is_refused(options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.train(GRAPH, **SMALL | options)
