"""The event models as their equations read, one node and one neighbour at a time, in float64.

They share only their first weights and their random draws with the engine.
"""

import functools
import itertools
import math

import numpy as np
import torch
import torch.nn.functional as F

from engine.graphs.split import split_points
from engine.nn.dropout import draw_masks
from engine.plan.candidates import EASY, HARD
from engine.plan.history import build_history
from engine.plan.random import EVALUATION_EPOCH, draw_dropout_key, draw_dropout_masks, negative_choice
from engine.plan.walks import Walks


def describe_pair(graph, config, u, v, event):
    """The pair history's numbers."""
    src, dst, times, never = graph.src, graph.dst, graph.times, 1e8
    first = np.searchsorted(times, times[event])
    known = times < times[first // config.pair_lag * config.pair_lag]
    of_u, of_v = (np.flatnonzero(known & ((src == node) | (dst == node))) for node in (u, v))
    forth, back = (np.flatnonzero(known & (src == a) & (dst == b)) for a, b in ((u, v), (v, u)))

    def age(events):
        return (times[event] - times[events[-1]]) / config.time_scale if len(events) else never

    def events_since(events, nth):
        return known.sum() - events[-nth] if len(events) >= nth else never

    numbers = []
    for node, own in ((u, of_u), (v, of_v)):
        numbers += [len(own), age(own), events_since(own, 1), events_since(own, 4)]
        numbers += [15 * (src[own[-1:]] == node).sum(), len(set(src[own[-16:]] + dst[own[-16:]]))]
    either = np.union1d(forth, back)
    numbers += [len(forth), age(forth), len(back), age(back), events_since(either, 1)]
    numbers += [(own > either[-1]).sum() if len(either) else never for own in (of_u, of_v)]
    return [float(number) for number in (*numbers, 15 * (u == v))]


class Plain:
    """With `stale`, a batch misses so many batches' writes. With `late`, so does a step its own gradient."""

    time_width = None

    def __init__(self, graph, config, weights, stale=0, late=False, negatives=1):
        self.negatives = negatives
        self.graph, self.config, self.stale, self.late = graph, config, stale, late
        self.w = {name: value.detach().cpu().double().requires_grad_() for name, value in weights.items()}
        rates = {name: 3e-3 if name.startswith("pair_scorer") else config.learning_rate for name in self.w}
        self.adam = torch.optim.Adam([{"params": [self.w[name]], "lr": rate} for name, rate in rates.items()])
        self.features = torch.from_numpy(graph.edge_features).double()
        self.pending_writes, self.pending_gradients = [], []
        self.reset()

    def reset(self):
        self.rows = {}  # node → (s, p, last event, gap)
        self.mailboxes = {}  # node → [(mail, event)], oldest first
        self.held = []  # (event, the memories of its batch), until the time has moved on

    @functools.cache  # noqa: B019
    def phi(self, delta):
        dim = self.time_width or self.config.dim
        frequencies = (10.0 ** (-9 * np.arange(dim) / (dim - 1)) / self.config.time_scale).astype(np.float32)
        return torch.from_numpy(frequencies * np.float32(delta)).double().cos()

    def zeros(self):
        return torch.zeros(self.config.dim, dtype=torch.float64)

    def linear(self, name, x):
        return F.linear(x, self.w[f"{name}.weight"], self.w.get(f"{name}.bias"))

    def norm(self, name, x):
        return F.layer_norm(x, x.shape[-1:], self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def message(self, node):
        s, p, event, gap = self.rows[node]
        return torch.cat([s, p, self.features[event], self.phi(gap)])

    def neighbours(self, node, event, count=None):
        """(peer, event), latest first."""
        graph = self.graph
        mine = np.flatnonzero(
            ((graph.src == node) | (graph.dst == node)) & (graph.times < graph.times[event])
        )
        latest = mine[::-1][: count or self.config.neighbours]
        return [(int(graph.dst[e] if graph.src[e] == node else graph.src[e]), e) for e in latest]

    def attend(self, root, xs, kept=lambda head: 1, layer="attention"):
        if not xs:
            return torch.zeros_like(root)
        q = self.linear(f"{layer}.query", root).view(self.config.heads, -1)
        k, v = (
            self.linear(f"{layer}.{name}", torch.stack(xs)).view(len(xs), *q.shape)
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
        scores, self.ranking_losses = [], []
        self.epoch, self.dropout, self.batch = epoch, dropout, events
        seed = 0 if epoch == EVALUATION_EPOCH else self.config.seed

        def draw(event, number):
            return destinations[negative_choice(seed, epoch, event, number, len(destinations))]

        for event in events:
            u, candidates = (
                graph.src[event],
                [graph.dst[event], *(draw(event, k) for k in range(self.negatives))],
            )
            scores.append(self.score(seen, event, u, candidates))
            if self.config.pair_history:
                scores[-1] = scores[-1] + self.score_history(event, u, candidates)
                easy = [draw(event, len(candidates) + HARD + k) for k in range(EASY)]
                self.ranking_losses.append(self.ranking_loss(event, destinations, easy))
        self.pending_writes.append((events, h.detach()))
        self.drain(self.stale, self.late)
        return torch.stack(scores, dim=1)

    def score(self, h, event, u, candidates):
        z = [self.embed(h, node, event, side) for side, node in enumerate([u, *candidates])]
        return self.link("scorer", z[0], torch.stack(z[1:]))

    def link(self, name, source, destinations):
        hidden = self.linear(f"{name}.source", source) + self.linear(f"{name}.destination", destinations)
        return self.linear(f"{name}.score", hidden.relu())[..., 0]

    def perceptron(self, name, x):
        return self.linear(f"{name}.2", self.linear(f"{name}.0", x).relu())

    def score_history(self, event, u, candidates):
        numbers = torch.tensor([describe_pair(self.graph, self.config, u, v, event) for v in candidates])
        hidden = self.perceptron("pair_scorer", numbers.double().log1p() / 4 - 1)
        return self.linear("pair_scorer.4", hidden.relu())[:, 0]

    def ranking_loss(self, event, pool, easy):
        u, true = self.graph.src[event], self.graph.dst[event]
        peers = dict.fromkeys(
            peer for peer, _ in self.neighbours(u, event, 256) if peer in pool and peer != true
        )
        hard = list(peers)[:HARD]
        easy = [node for node in easy if node != true and node not in hard]
        odds = self.score_history(event, u, [true, *hard, *easy]).exp()
        return (
            (odds[: 1 + len(hard)].sum() + odds[1 + len(hard) :].sum() * len(pool) / EASY) / odds[0]
        ).log()

    def attend_to_neighbours(self, h, node, event, side, layer, own, name):
        """They are embedded by the layer before, each at its own event's time."""
        times, config = self.graph.times, self.config
        xs = [
            torch.cat(
                [
                    self.embed(h, peer, earlier, None, layer),
                    self.features[earlier],
                    self.phi(times[event] - times[earlier]),
                ]
            )
            for peer, earlier in self.neighbours(node, event)
        ]
        if side is None:  # all events of one time are alike to it
            event, side = np.searchsorted(times, times[event]), 2**32 + node

        def kept(head):
            bits, slot = np.array([[0], [(layer * 2**40 + side) * config.heads + head]])
            draw_dropout_masks(bits, config.seed, self.epoch, np.int32([event]), slot, len(xs), self.dropout)
            return torch.tensor([bits[0] >> j & 1 for j in range(len(xs))]) / (1 - self.dropout)

        return self.attend(own, xs, kept, name)

    def step(self, events, epoch):
        logits = self.logits(events, epoch, self.config.dropout)
        loss = F.binary_cross_entropy_with_logits(
            logits, logits.new_tensor([[1]] + [[0]] * self.negatives).expand_as(logits)
        )
        loss = loss + sum(self.ranking_losses) / len(events)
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

    def embed(self, h, node, event, side, layers=None):
        layer = (self.config.layers if layers is None else layers) - 1
        if layer < 0:
            return h[node]
        own, name = self.embed(h, node, event, side, layer), f"further.{layer - 1}" if layer else "attention"
        attended = self.attend_to_neighbours(h, node, event, side, layer, own, name)
        return self.norm(f"{name}.norm", self.linear(f"{name}.output", torch.cat([attended, own])).relu())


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


class WithoutMemory(Plain):
    time_width = 100

    def update(self, node):
        return self.zeros()

    @functools.cached_property
    def masks(self):
        return draw_masks(self.config.dropout, "cpu").double()

    def dropping(self, event, side):
        """Each call takes the next window of the masks."""
        key, calls = draw_dropout_key(self.config.seed, self.epoch, event, side), itertools.count(1)

        def drop(x):
            start = (key + next(calls) * 648_055) % 2**20
            return x * self.masks[start : start + x.numel()].view(x.shape) if self.dropout else x

        return drop

    def sequence(self, h, node, event):
        """(neighbour, x, e, Δ) of each latest event, and nothing in the places that are left."""
        times = self.graph.times
        found = [
            (w, h[w], self.features[e], times[event] - times[e]) for w, e in self.neighbours(node, event)
        ]
        return found + [(None, self.zeros(), 0 * self.features[0], None)] * (
            self.config.neighbours - len(found)
        )

    def code(self, delta):
        return 0 * self.phi(0) if delta is None else self.phi(delta)

    def feed_forward(self, name, x, drop):
        hidden = F.gelu(self.linear(f"{name}.up", self.norm(f"{name}.norm", x)))
        return x + drop(self.linear(f"{name}.down", drop(hidden)))

    def mix(self, tokens, drop):
        for block in ("blocks.0", "blocks.1"):
            tokens = self.feed_forward(f"{block}.across_tokens", tokens.mT, drop).mT
            tokens = self.feed_forward(f"{block}.across_channels", tokens, drop)
        return tokens.mean(dim=-2)


class TGAT(WithoutMemory):
    def embed(self, h, node, event, side, layers=None):
        layer = (self.config.layers if layers is None else layers) - 1
        if layer < 0:
            return h[node]
        query, name = torch.cat([self.embed(h, node, event, side, layer), self.phi(0)]), f"layers.{layer}"
        attended = self.attend_to_neighbours(h, node, event, side, layer, query, f"{name}.attention")
        joined = self.norm(f"{name}.norm", query + self.linear(f"{name}.output", attended))
        return self.linear(
            f"{name}.embedding", self.linear(f"{name}.merge", torch.cat([joined, h[node]])).relu()
        )


class GraphMixer(WithoutMemory):
    def embed(self, h, node, event, side):
        sequence = self.sequence(h, node, event)
        tokens = torch.stack(
            [self.linear("token", torch.cat([e, self.code(delta)])) for _, _, e, delta in sequence]
        )
        xs = [x for w, x, _, _ in sequence if w is not None]
        nearby = torch.stack(xs).mean(dim=0) if xs else 0
        return self.linear(
            "output", torch.cat([self.mix(tokens, self.dropping(event, side)), h[node] + nearby])
        )


class DyGFormer(WithoutMemory):
    def score(self, h, event, u, candidates):
        return torch.stack(
            [self.score_pair(h, event, u, v, self.dropping(event, k)) for k, v in enumerate(candidates)]
        )

    def score_pair(self, h, event, u, v, drop):
        ends = [[(end, h[end], 0 * self.features[0], 0), *self.sequence(h, end, event)] for end in (u, v)]
        nodes, patch, tokens = [[w for w, *_ in end] for end in ends], math.ceil(len(ends[0]) / 32), []
        for end in ends:
            rows = []
            for w, x, e, delta in end:
                counts = torch.tensor([[0 if w is None else side.count(w)] for side in nodes]).double()
                shared = self.perceptron("count_code", counts).sum(dim=0)
                rows.append((x, e if len(e) else x.new_zeros(1), self.code(delta), shared))
            rows += [[0 * part for part in rows[0]]] * (-len(rows) % patch)
            for first in range(0, len(rows), patch):
                channels = enumerate(zip(*rows[first : first + patch], strict=True))
                tokens.append(
                    torch.cat([self.linear(f"channels.{c}", torch.cat(parts)) for c, parts in channels])
                )
        x = torch.stack(tokens)
        for layer in ("layers.0", "layers.1"):
            projected = self.linear(f"{layer}.projections", self.norm(f"{layer}.norm", x))
            qs, ks, vs = (part.chunk(self.config.heads, dim=1) for part in projected.chunk(3, dim=1))
            weights = drop(
                torch.stack([(q @ k.T / q.shape[1] ** 0.5).softmax(1) for q, k in zip(qs, ks, strict=True)])
            )
            heads = [a @ v for a, v in zip(weights, vs, strict=True)]
            x = x + drop(self.linear(f"{layer}.output", torch.cat(heads, dim=1)))
            x = self.feed_forward(f"{layer}.feed_forward", x, drop)
        return self.link("link", *(self.linear("output", half.mean(dim=0)) for half in x.chunk(2)))


class TPNet(WithoutMemory):
    @functools.cache  # noqa: B019
    def walks(self, time):
        """H of every node, [lengths, nodes, width], from the events before a time."""
        graph, before = self.graph, self.graph.times[0]
        first = np.empty((graph.nodes, 4, 128), np.float32)
        Walks.of(build_history(graph), 1, self.config.seed).fill(
            first, np.arange(graph.nodes, dtype=np.int32), 0
        )
        walks = torch.from_numpy(first).double().transpose(0, 1)
        for now in np.unique(graph.times[graph.times < time]):
            walks *= (-torch.arange(4).double() * (now - before) / self.config.decay_time).exp()[
                :, None, None
            ]
            old, before = walks.clone(), now
            for u, v in zip(graph.src[graph.times == now], graph.dst[graph.times == now], strict=True):
                walks[1:, u] += old[:-1, v]
                walks[1:, v] += old[:-1, u]
        return walks

    def f(self, w, u):
        walks = self.walks(self.graph.times[self.batch[0]])
        rows = torch.cat([0 * walks[:, u] if w is None else walks[:, w], walks[:, u]])
        return self.perceptron("pair_code", (rows @ rows.T).relu().log1p().flatten())

    def score(self, h, event, u, candidates):
        scale, logits = self.config.time_scale, []
        first = torch.cat([self.w["of_neighbour.weight"], self.w["of_walks.weight"]], dim=1)
        for k, v in enumerate(candidates):
            inputs = [
                torch.cat(
                    [x, self.code(delta and math.log1p(delta / scale) * scale), e, self.f(w, u), self.f(w, v)]
                )
                for end in (u, v)
                for w, x, e, delta in self.sequence(h, end, event)
            ]
            tokens = self.linear(
                "token", F.linear(torch.stack(inputs), first, self.w["of_neighbour.bias"]).relu()
            )
            z = self.mix(tokens.unflatten(0, (2, -1)), self.dropping(event, k))
            logits.append(self.perceptron("link", torch.cat([*z, self.f(u, v)])))
        return torch.cat(logits)


WITH_MEMORY = {"tgn": TGN, "jodie": JODIE, "apan": APAN}
PLAIN = WITH_MEMORY | {"tgat": TGAT, "graphmixer": GraphMixer, "dygformer": DyGFormer, "tpnet": TPNet}
