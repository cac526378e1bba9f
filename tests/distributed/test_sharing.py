import numpy as np
import pandas as pd
import pytest

from engine.training.datasets import Datasets
from tests.distributed.tasks import as_sharers, in_workers
from tests.training.helpers import SMALL, random_events

FEATURES = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)


@pytest.fixture(scope="module", params=["gloo", pytest.param("nccl", marks=pytest.mark.gpu)])
def found(request, tmp_path_factory):
    np.save(path := tmp_path_factory.mktemp("sharing") / "features.npy", FEATURES)
    graph, on_gpu = Datasets(random_events(400, 40), edge_features=path).graph, request.param == "nccl"
    options = SMALL | {"workers": 2, "backend": request.param, "device": "cuda" if on_gpu else "cpu"}
    return in_workers(as_sharers, 2, graph, options=options, share_a_gpu=on_gpu)


def test_a_machines_workers_share_one_copy_of_the_features(found):
    assert found["features"] == FEATURES.tolist() and found["planted"] == 12345


def test_auto_takes_the_placement_that_the_most_crowded_worker_needs(found):
    assert found["auto"] == "disk"


def test_each_collective_has_a_span_and_they_come_in_one_order(found):
    spans = pd.DataFrame(found["spans"]).sort_values("start_ns", kind="stable")
    sending = [own for _, own in spans[spans["stage"].isin(["read", "write", "sync"])].groupby("worker")]
    first, second = (own[["stage", "batch"]].to_numpy().tolist() for own in sending)
    assert first == second and len(first) == 10 * 4
    for own in sending:
        assert (own["start_ns"].to_numpy()[1:] >= own["end_ns"].to_numpy()[:-1]).all()


def test_late_gradients_last_step_has_a_span(found):
    spans, waits = (
        pd.DataFrame(found["spans"]).query("worker == 0").set_index("span"),
        pd.DataFrame(found["waits"]),
    )
    steps = spans[spans["stage"] == "step"]
    (awaited,) = waits["waits_for"][waits["span"] == steps.index[-1]]
    assert steps["batch"].tolist() == [*range(10), 9]
    assert spans.loc[awaited, ["stage", "batch"]].tolist() == ["sync", 9]
