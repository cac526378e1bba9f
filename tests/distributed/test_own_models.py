import sys
import threading

import numpy as np
import pytest

import engine
from tests.training.helpers import SMALL, random_graph

SOURCE = """
from engine.models.jodie import JODIE

SHIFT = 0.0

class Scaled(JODIE):
    scale = 1.0

    def embed(self, roots):
        return self.scale * super().embed(roots) + SHIFT
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "scaled_model.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("scaled_model")
    del sys.modules["scaled_model"]


def test_workers_see_what_the_script_has_set_in_a_model_and_its_module(mine):
    mine.Scaled.scale, mine.SHIFT = 3.0, 2.0
    alone, shared = (
        engine.train(random_graph(200), model=mine.Scaled, steps=3, workers=workers, **SMALL).losses
        for workers in (1, 2)
    )
    np.testing.assert_allclose(shared, alone, rtol=0, atol=1e-5)


def test_a_model_that_cannot_be_sent_is_refused(mine):
    mine.Scaled.lock = threading.Lock()
    with pytest.raises(engine.InputError, match=r"Cannot send scaled_model:Scaled.*FILE\.py:CLASS"):
        engine.train(random_graph(200), model=mine.Scaled, steps=3, workers=2, **SMALL)
