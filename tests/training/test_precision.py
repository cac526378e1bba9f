import pytest

import engine
from engine.config import RunConfig
from engine.errors import InputError
from engine.measure.labels import run_labels

SMALL = {"steps": 6, "dim": 16, "strategy": "lookahead", "depth": 0}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": "tf32", "device": "cpu"}, "needs the tensor cores"),
        ({"precision": "bf16", "kernels": "reference"}, "needs an event model with --kernels fused"),
        ({"precision": "bf16", "model": "tgcn"}, "needs an event model with --kernels fused"),
        ({"precision": "fp8"}, "Choose from: float32, tf32, bf16"),
    ],
)
def test_a_precision_that_would_not_be_used_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        engine.train("hubs", **options)


def test_a_lower_precision_is_named_even_where_all_runs_share_it():
    assert run_labels([("hubs", RunConfig(strategy="serial", precision="tf32"))]) == [
        "serial, precision tf32"
    ]


@pytest.mark.gpu
def test_a_run_stays_inexact_when_it_is_resumed_in_float32(tmp_path):
    engine.train("hubs", precision="bf16", checkpoint=tmp_path, **SMALL)
    resumed = engine.train(
        "hubs", precision="float32", device="cpu", checkpoint=tmp_path, resume=True, steps=8
    )
    assert not resumed.exact and "--precision bf16" in resumed.warnings[-1]


@pytest.mark.gpu
def test_precisions_are_compared_with_their_accuracy():
    options = {"repeats": 2, "counters": "off", "accuracy_steps": 32, **SMALL}
    profile = engine.compare("communities", precision=["float32", "tf32", "bf16"], **options)
    exact, tf32, bf16 = profile.runs
    assert [run.exact for run in profile.runs] == [True, False, False] and "precision bf16" in bf16.label
    assert 0 < tf32.loss_gap < bf16.loss_gap < 0.01
    assert bf16.ap_cost == exact.ap - bf16.ap and abs(bf16.ap_cost) < 0.01
    assert not any("did not train the same" in warning for warning in profile.warnings)


@pytest.mark.gpu
@pytest.mark.parametrize("options", [{"model": "tgcn"}, {"kernels": "reference"}], ids=str)
def test_tf32_reaches_torchs_products_and_a_model_scores_in_float32(options, tmp_path):
    exact, rounded = (
        engine.train("communities", precision=one, **SMALL | options | {"dim": 64})
        for one in ("float32", "tf32")
    )
    assert rounded.losses != exact.losses and rounded.losses == pytest.approx(exact.losses, abs=0.01)
    assert not rounded.exact and "--precision tf32 is inexact" in rounded.warnings[-1]
    rounded.model.save(tmp_path)
    assert len(engine.load_model(tmp_path).embeddings("communities", device="cpu").columns) == 64
