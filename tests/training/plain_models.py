"""TGN, JODIE and APAN as their equations read, one node and one neighbour at a time, in float64.

They share only their first weights and their random draws with the engine.
"""

import functools

import numpy as np
import torch
import torch.nn.functional as F

from engine.graphs.split import split_points
from engine.plan.random import EVALUATION_EPOCH, draw_dropout_mask, negative_choice


class Plain:
    """With `stale`, a batch misses so many batches' writes. With `late`, so does a step its own gradient."""

    def __init__(self, graph, config, weights, stale=0, late=False, negatives=1):
        self.negatives = negatives
        self.graph, self.config, self.stale, self.late = graph, config, stale, late
        self.w = {name: value.detach().cpu().double().requires_grad_() for name, value in weights.items()}
        self.adam = torch.optim.Adam(self.w.values(), lr=config.learning_rate)
        self.features = torch.from_numpy(graph.edge_features).double()
        self.pending_writes, self.pending_gradients = [], []
        self.reset()

    def reset(self):
        self.rows = {}  # node → (s, p, last event, gap)
        self.mailboxes = {}  # node → [(mail, event)], oldest first
        self.held = []  # (event, the memories of its batch), until the time has moved on

    @functools.cache  # noqa: B019
    def phi(self, delta):
        dim = self.config.dim
        frequencies = (10.0 ** (-9 * np.arange(dim) / (dim - 1)) / self.config.time_scale).astype(np.float32)
        return torch.from_numpy(frequencies * np.float32(delta)).double().cos()

    def zeros(self):
        return torch.zeros(self.config.dim, dtype=torch.float64)

    def linear(self, name, x):
        return F.linear(x, self.w[f"{name}.weight"], self.w.get(f"{name}.bias"))

    def norm(self, name, x):
        return F.layer_norm(x, x.shape, self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def message(self, node):
        s, p, event, gap = self.rows[node]
        return torch.cat([s, p, self.features[event], self.phi(gap)])

    def neighbours(self, node, event):
        """(peer, event), latest first."""
        graph = self.graph
        mine = np.flatnonzero(
            ((graph.src == node) | (graph.dst == node)) & (graph.times < graph.times[event])
        )
        latest = mine[::-1][: self.config.neighbours]
        return [(int(graph.dst[e] if graph.src[e] == node else graph.src[e]), e) for e in latest]

    def attend(self, root, xs, kept=lambda head: 1):
        if not xs:
            return self.zeros()
        q = self.linear("attention.query", root).view(self.config.heads, -1)
        k, v = (
            self.linear(f"attention.{name}", torch.stack(xs)).view(len(xs), *q.shape)
            for name in ("key", "value")
        )
        weights = [
            (k[:, head] @ q[head] / q.shape[1] ** 0.5).softmax(0) * kept(head) for head in range(len(q))
        ]
        return torch.cat([weights[head] @ v[:, head] for head in range(len(q))])

    def write_before(self, time):
        graph = self.graph
        while self.held and graph.times[self.held[0][0]] < time:
            event, h = self.held.pop(0)
            u, v = int(graph.src[event]), int(graph.dst[event])
            for node, peer in dict.fromkeys([(u, v), (v, u)]):
                gap = graph.times[event] - graph.times[self.rows[node][2]] if node in self.rows else 0
                self.rows[node] = (h[node], h[peer], event, gap)
                for recipient in {node, *(other for other, _ in self.neighbours(node, event))}:
                    self.mailboxes.setdefault(recipient, []).append((torch.cat([h[node], h[peer]]), event))

    def logits(self, events, epoch, dropout):
        """Score a batch, [candidates, events], and write its rows."""
        graph = self.graph
        self.write_before(graph.times[(self.pending_writes[0][0] if self.pending_writes else events)[0]])
        known = None if epoch == EVALUATION_EPOCH else split_points(graph.times)[0]
        destinations = sorted(set(graph.dst[:known].tolist()))
        seen = h = torch.stack([self.update(node) for node in range(graph.nodes)])
        if "node_projection.weight" in self.w:
            seen = h + self.linear("node_projection", torch.from_numpy(graph.node_features).double())
        scores = []
        for event in events:
            draws = (
                negative_choice(self.config.seed, epoch, event, k, len(destinations))
                for k in range(self.negatives)
            )
            roots = enumerate((graph.src[event], graph.dst[event], *(destinations[draw] for draw in draws)))
            z = [self.embed(seen, node, event, side, epoch, dropout) for side, node in roots]
            hidden = self.linear("scorer.source", z[0]) + self.linear(
                "scorer.destination", torch.stack(z[1:])
            )
            scores.append(self.linear("scorer.score", hidden.relu())[:, 0])
        self.pending_writes.append((events, h.detach()))
        self.drain(self.stale, self.late)
        return torch.stack(scores, dim=1)

    def step(self, events, epoch):
        logits = self.logits(events, epoch, self.config.dropout)
        loss = F.binary_cross_entropy_with_logits(
            logits, logits.new_tensor([[1]] + [[0]] * self.negatives).expand_as(logits)
        )
        self.pending_gradients.append(torch.autograd.grad(loss, [*self.w.values()], materialize_grads=True))
        self.drain(self.stale, self.late)
        return loss.item()

    def drain(self, writes_left=0, gradients_left=0):
        while len(self.pending_writes) > writes_left:
            events, h = self.pending_writes.pop(0)
            self.held += [(event, h) for event in events]
        while len(self.pending_gradients) > gradients_left:
            for weight, gradient in zip(self.w.values(), self.pending_gradients.pop(0), strict=True):
                weight.grad = gradient
            self.adam.step()


class TGN(Plain):
    def update(self, node):
        if node not in self.rows:
            return self.zeros()
        cell = [self.w[f"cell.{name}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        return torch.gru_cell(self.message(node)[None], self.rows[node][0][None], *cell)[0]

    def embed(self, h, node, event, side, epoch, dropout):
        times, config = self.graph.times, self.config
        xs = [
            torch.cat([h[peer], self.features[earlier], self.phi(times[event] - times[earlier])])
            for peer, earlier in self.neighbours(node, event)
        ]

        def kept(head):
            bits = draw_dropout_mask(config.seed, epoch, event, side * config.heads + head, len(xs), dropout)
            return torch.tensor([bits >> j & 1 for j in range(len(xs))]) / (1 - dropout)

        z = self.linear("attention.output", torch.cat([self.attend(h[node], xs, kept), h[node]]))
        return self.norm("attention.norm", z.relu())


class JODIE(Plain):
    def update(self, node):
        return self.linear("cell", self.message(node)).tanh() if node in self.rows else self.zeros()

    def embed(self, h, node, event, *_):
        earlier, times = self.neighbours(node, event), self.graph.times
        code = self.phi(times[event] - times[earlier[0][1]]) if earlier else self.zeros()
        return self.norm("norm", h[node]) * (1 + self.linear("drift", code))


class APAN(Plain):
    def update(self, node):
        s = self.rows[node][0] if node in self.rows else self.zeros()
        mails, times = self.mailboxes.get(node, [])[-10:], self.graph.times
        xs = [
            torch.cat([mail, self.features[e], self.phi(times[mails[-1][1]] - times[e])]) for mail, e in mails
        ]
        return self.linear("mlp.2", self.linear("mlp.0", self.norm("norm", s + self.attend(s, xs))).relu())

    def embed(self, h, node, *_):
        return h[node]


PLAIN = {"tgn": TGN, "jodie": JODIE, "apan": APAN}
