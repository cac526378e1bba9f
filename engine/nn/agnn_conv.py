"""The attention-based propagation layer of Thekumparampil et al. (2018)."""

from typing import Any

import torch
from torch import Tensor, nn

from engine.kernels.graph_attention.fixed import Edges
from engine.kernels.graph_attention.operator import graph_attention
from engine.nn.attention_layer import AttentionLayer, widen_under_autocast


class AGNNConv(AttentionLayer):
    """Attention scored by `beta` times a cosine, with the arguments and weights of PyG's layer.

    `schedule` names the kernel schedule.
    """

    beta: Tensor

    def __init__(
        self,
        requires_grad: bool = True,
        add_self_loops: bool = True,
        *,
        schedule: str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(schedule, kwargs)
        self.requires_grad = requires_grad
        self.add_self_loops = add_self_loops
        if requires_grad:
            self.beta = nn.Parameter(torch.ones(1))
        else:
            self.register_buffer("beta", torch.ones(1))

    def reset_parameters(self) -> None:
        if self.requires_grad:
            nn.init.ones_(self.beta)

    def forward(self, x: Tensor, edge_index: Edges) -> Tensor:
        self._check_inputs(edge_index, x)
        if not torch.is_autocast_enabled(x.device.type):
            return self._attend(x, edge_index)
        x = widen_under_autocast(x)
        with torch.autocast(x.device.type, enabled=False):  # there is no product for it to narrow
            return self._attend(x, edge_index)

    def _attend(self, x: Tensor, edge_index: Edges) -> Tensor:
        one_head = x.unsqueeze(1)
        return graph_attention(
            one_head,
            one_head,
            one_head,
            edge_index,
            score="agnn",
            scale=self.beta,
            self_loops=self.add_self_loops,
            schedule=self.schedule,
        ).squeeze(1)

    def extra_repr(self) -> str:
        return "" if self.schedule == "auto" else f"schedule={self.schedule!r}"
