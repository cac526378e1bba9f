"""TGN as its equations read, one node and one neighbour at a time, in float64.

It shares only its first weights and its random draws with the engine.
"""

import numpy as np
import torch
import torch.nn.functional as F

from engine.plan.random import kept_neighbours, negative_choice


class PlainTGN:
    def __init__(self, graph, config, weights):
        self.graph, self.config = graph, config
        self.w = {name: value.detach().cpu().double().requires_grad_() for name, value in weights.items()}
        self.adam = torch.optim.Adam(self.w.values(), lr=config.learning_rate)
        self.features = torch.from_numpy(graph.edge_features).double()
        self.destinations = sorted(set(graph.dst.tolist()))
        self.rows = {}  # node → (s, p, last event, gap)

    def phi(self, delta):
        dim = self.config.dim
        frequencies = (10.0 ** (-9 * np.arange(dim) / (dim - 1))).astype(np.float32)
        return torch.from_numpy(frequencies * np.float32(delta)).double().cos()

    def linear(self, name, x):
        return F.linear(x, self.w[f"{name}.weight"], self.w.get(f"{name}.bias"))

    def update(self, node):
        if node not in self.rows:
            return torch.zeros(self.config.dim, dtype=torch.float64)
        s, p, event, gap = self.rows[node]
        x = torch.cat([s, p, self.features[event], self.phi(gap)])
        cell = [self.w[f"cell.{name}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        return torch.gru_cell(x[None], s[None], *cell)[0]

    def embed(self, h, node, event, side, epoch, dropout):
        graph, config = self.graph, self.config
        now = graph.times[event]
        mine = np.flatnonzero(((graph.src == node) | (graph.dst == node)) & (graph.times < now))
        xs = []
        for earlier in mine[::-1][: config.neighbours]:
            peer = graph.dst[earlier] if graph.src[earlier] == node else graph.src[earlier]
            xs.append(torch.cat([h[peer], self.features[earlier], self.phi(now - graph.times[earlier])]))
        width = config.dim // config.heads
        attended = torch.zeros(config.heads, width, dtype=torch.float64)
        for head in range(config.heads if xs else 0):
            part = slice(head * width, (head + 1) * width)
            q = self.linear("attention.query", h[node])[part]
            k, v = (self.linear(f"attention.{name}", torch.stack(xs))[:, part] for name in ("key", "value"))
            bits = kept_neighbours(config.seed, epoch, event, side * config.heads + head, len(xs), dropout)
            kept = torch.tensor([bits >> j & 1 for j in range(len(xs))])
            attended[head] = ((k @ q / width**0.5).softmax(0) * kept / (1 - dropout)) @ v
        z = self.linear("attention.output", torch.cat([attended.flatten(), h[node]])).relu()
        return F.layer_norm(z, z.shape, self.w["attention.norm.weight"], self.w["attention.norm.bias"])

    def logits(self, events, epoch, dropout):
        """Score a batch, [2, events], and write its rows."""
        graph = self.graph
        h = [self.update(node) for node in range(graph.nodes)]
        seen = h
        if "node_projection.weight" in self.w:
            seen = torch.stack(h) + self.linear(
                "node_projection", torch.from_numpy(graph.node_features).double()
            )
        scores, written = [], {}
        for event in events:
            u, v = int(graph.src[event]), int(graph.dst[event])
            other = self.destinations[negative_choice(self.config.seed, epoch, event, len(self.destinations))]
            z = [
                self.embed(seen, node, event, side, epoch, dropout) for side, node in enumerate((u, v, other))
            ]
            hidden = self.linear("scorer.source", z[0]) + self.linear(
                "scorer.destination", torch.stack(z[1:])
            )
            scores.append(self.linear("scorer.score", hidden.relu())[:, 0])
            for node, peer in {(u, v), (v, u)}:
                previous = written.get(node) or self.rows.get(node)
                gap = graph.times[event] - graph.times[previous[2]] if previous else 0
                written[node] = (h[node].detach(), h[peer].detach(), event, gap)
        self.rows.update(written)
        return torch.stack(scores, dim=1)

    def step(self, events, epoch):
        logits = self.logits(events, epoch, self.config.dropout)
        loss = F.binary_cross_entropy_with_logits(
            logits, torch.tensor([[1.0], [0.0]]).double().expand_as(logits)
        )
        for weight in self.w.values():
            weight.grad = torch.zeros_like(weight)  # Adam counts a step even for a weight that went unused
        loss.backward()
        self.adam.step()
        return loss.item()
