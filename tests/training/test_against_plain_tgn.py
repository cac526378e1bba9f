import numpy as np
import pytest
import torch

from engine.plan.random import EVALUATION_EPOCH
from tests.support import DEVICES
from tests.training.helpers import random_graph, trainer_for
from tests.training.plain_tgn import PlainTGN


def batches(events, size):
    return [events[start : start + size] for start in range(0, len(events), size)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("features", "options"),
    [
        ((5, 0), {"strategy": "serial"}),
        ((5, 0), {"strategy": "serial", "kernels": "reference", "placement": "host"}),
        ((0, 3), {"strategy": "lookahead", "placement": "host", "heads": 3, "neighbours": 4, "seed": 7}),
    ],
)
def test_training_and_evaluation_match_a_loop_by_loop_tgn(device, features, options):
    graph = random_graph(190, 30, *features)
    trainer = trainer_for(graph, device=device, batch_size=9, **options)
    dataset, plain = trainer.dataset, PlainTGN(graph, trainer.config, trainer.model.state_dict())
    assert len(dataset.train) % 9, "the last batch should be a partial one"

    for epoch in range(2):
        trainer.stages.new_epoch()
        plain.rows.clear()
        expected = [plain.step(batch, epoch) for batch in batches(dataset.train, 9)]
        np.testing.assert_allclose(trainer.train(dataset.train, epoch).values, expected, atol=1e-5)

    for split in (dataset.validation, dataset.test):
        with torch.no_grad():
            expected = torch.cat(
                [plain.logits(batch, EVALUATION_EPOCH, 0.0) for batch in batches(split, 9)], 1
            )
        np.testing.assert_allclose(trainer.evaluate(split).values, expected, atol=1e-4)
    rows = torch.stack([torch.cat(plain.rows[node][:2]) for node in range(graph.nodes)])
    np.testing.assert_allclose(trainer.stages.memory.rows.cpu(), rows, atol=1e-4)
