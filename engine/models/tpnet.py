"""TPNet (Lu et al., 2024): an MLP-Mixer over latest events, each with its walks to the two ends."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.event_model import EventModel, Pairs, Roots
from engine.nn.mixer import MixerBlock, perceptron
from engine.plan.walks import LENGTHS

_PRODUCTS = (2 * LENGTHS) ** 2


class TPNet(EventModel):
    samples_neighbours = has_walks = True
    time_width = 100

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        dim, self.time_scale = self.dim, config.time_scale or 1
        self.pair_code = perceptron(_PRODUCTS, 4 * _PRODUCTS, _PRODUCTS)
        # A token's first layer is in two parts, since the first does not depend on the other end.
        self.of_neighbour = nn.Linear(dim + len(self.frequencies) + edge_features, 2 * dim)
        self.of_walks = nn.Linear(2 * _PRODUCTS, 2 * dim, bias=False)
        self.token = nn.Linear(2 * dim, dim)
        self.blocks = nn.ModuleList(MixerBlock(config.neighbours, dim) for _ in range(2))
        self.link = perceptron(2 * dim + _PRODUCTS, dim, 1)

    def score_pairs(self, roots: Roots, pairs: Pairs) -> Tensor:
        around = roots.neighbours
        # `time_code` divides by the time scale, which has to come before the logarithm.
        ages = ((around.age / self.time_scale).log1p() * self.time_scale).where(around.present(), -1)
        own = torch.cat([around.states(roots.nodes), self.time_code(ages), around.edge_features()], dim=2)
        ends = pairs.sides(roots.walks[roots.row])
        neighbours = pairs.sides(around.states(roots.walks))
        walks = self._code(neighbours.flatten(1, 2), ends).unflatten(1, (2, -1)).flatten(3)
        tokens = self.token((pairs.sides(self.of_neighbour(own)) + self.of_walks(walks)).relu())
        for block in self.blocks:
            tokens = block(tokens, roots.dropout)
        between = self._code(ends[:, :1], ends[:, 1:]).flatten(1)
        return self.link(torch.cat([tokens.mean(dim=2).flatten(1), between], dim=1))[:, 0]

    def _code(self, left: Tensor, right: Tensor) -> Tensor:
        """Of each of a pair's m left nodes with each of its n right ones: [pairs, m, n, width].

        Each Gram matrix is put together from blocks, so that no two nodes' rows are copied side by side.
        """
        across = torch.einsum("pmaw,pnbw->pmnab", left, right)
        lefts, rights = (
            (left @ left.mT)[:, :, None].expand_as(across),
            (right @ right.mT)[:, None].expand_as(across),
        )
        gram = torch.cat([torch.cat([lefts, across], dim=4), torch.cat([across.mT, rights], dim=4)], dim=3)
        return self.pair_code(gram.flatten(3).nan_to_num_().relu_().log1p_())  # two hubs' may overflow
