import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

import engine
from engine.models.jodie import JODIE
from engine.training.seeding import SeededDraws
from tests.training.helpers import SMALL, random_graph


def test_the_draws_are_those_of_torchs_generator_which_does_not_move():
    def draw():
        layers = nn.ModuleList(
            [nn.Linear(3, 4), nn.GRUCell(2, 3), nn.Embedding(4, 2), nn.MultiheadAttention(4, 2)]
        )
        starts = (nn.init.xavier_normal_, nn.init.orthogonal_, nn.init.trunc_normal_, torch.randn_like)
        drawn = [torch.randn(3), torch.rand(2, 2), torch.randint(9, (4,)), torch.randperm(5)]
        drawn += [torch.normal(0.0, 1.0, (3,)), torch.distributions.Uniform(0, 1).sample((2,))]
        drawn += [start(torch.empty(3, 3)) for start in starts]
        return [tensor.tolist() for tensor in (*layers.parameters(), *drawn)]

    torch.manual_seed(7)
    expected, state = draw(), torch.get_rng_state()
    with SeededDraws(7):
        assert draw() == expected
    assert torch.get_rng_state().equal(state)


def test_runs_in_two_threads_are_those_of_their_seeds_alone():
    graph, together = random_graph(200), [threading.Barrier(1)]

    class Meeting(JODIE):
        def __init__(self, *arguments):
            together[0].wait(30)
            super().__init__(*arguments)
            together[0].wait(30)

    def losses(seed):
        return engine.train(graph, model=Meeting, seed=seed, steps=4, **SMALL).losses

    alone = [losses(seed) for seed in (1, 2)]
    together[0] = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(losses, (1, 2))) == alone
