"""What a strategy does, in the terms of the models that it trains."""

from engine.models.specs import SNAPSHOTS, spec_of
from engine.strategies.named import STRATEGIES
from engine.strategies.strategy import Strategy

# A strategy's own summary speaks of node memory, which not every model has.
_ON_SNAPSHOTS = {
    "serial": "The plain training loop: one thing at a time, rebuilding every snapshot of every step.",
    "dedup": "Prepares each snapshot once, and sends only the edges that changed, where that is less.",
    "prefetch": "Like dedup, but builds and loads the next snapshots in the background.",
    "lookahead": "Like prefetch, but also unpacks the next snapshots in the background.",
}
_WITHOUT_MEMORY = {
    "serial": "The plain training loop: one thing at a time, preparing a node again each time it is used.",
    "dedup": "Loads each node once a batch, and embeds a neighbour once for each time at which it is needed.",
    "lookahead": "The same as prefetch, since there is no node memory to read ahead.",
}


def summary_for(strategy: Strategy, models: list[str]) -> str:
    """A built-in one is described in today's words, and not in those that a profile stored."""
    specs, name = list(map(spec_of, models)), strategy.name
    summary = STRATEGIES.get(name, strategy).summary
    on_events = [spec for spec in specs if spec.family is not SNAPSHOTS]
    if on_events and not any(spec.state for spec in on_events):
        summary = _WITHOUT_MEMORY.get(name, summary)
    if len(on_events) == len(specs) or name not in _ON_SNAPSHOTS:
        return summary
    return f"{summary} On snapshots: {_ON_SNAPSHOTS[name]}" if on_events else _ON_SNAPSHOTS[name]
