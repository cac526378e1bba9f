"""A small transformer that predicts the next token of a text."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.programs.harness import Harness

TOKENS, VOCABULARY, CONTEXT = 1_000_000, 256, 64


class LanguageModel(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, width), nn.Linear(width, VOCABULARY)
        self.positions = nn.Parameter(torch.zeros(CONTEXT, width))
        self.mask = nn.Buffer(nn.Transformer.generate_square_subsequent_mask(CONTEXT))
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.encoder(self.embedding(tokens) + self.positions, self.mask, is_causal=True))


harness = Harness(__doc__)
batch_size, width, layers = (32, 256, 4) if harness.on_gpu else (8, 64, 2)
model = LanguageModel(width, layers)
optimiser = harness.prepare(model, 5e-4)
text = torch.randint(1, 5, (TOKENS,)).cumsum(0) % VOCABULARY


def make_batches() -> Iterator[list[Tensor]]:
    while True:
        starts = torch.randint(TOKENS - CONTEXT, (batch_size,)).tolist()
        yield [torch.stack([text[at + shift : at + shift + CONTEXT] for at in starts]) for shift in (0, 1)]


def train_step(tokens: Tensor, following: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss = F.cross_entropy(model(tokens).flatten(0, 1), following.flatten())
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
    return loss.detach()


step = harness.wrap_step(train_step)
for tokens, following in harness.iterate(make_batches()):
    harness.log(step(tokens.to(harness.device), following.to(harness.device)))
harness.finish()
