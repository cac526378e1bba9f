"""What a strategy does, in the terms of the models that it trains."""

from engine.models.specs import SNAPSHOT_MODELS
from engine.strategies.named import STRATEGIES
from engine.strategies.strategy import Strategy

# A strategy's own summary speaks of node memory, which a snapshot model does not have.
_ON_SNAPSHOTS = {
    "serial": "The plain training loop: one thing at a time, rebuilding every snapshot of every step.",
    "dedup": "Prepares each snapshot once, and sends only the edges that changed, where that is less.",
    "prefetch": "Like dedup, but builds and loads the next snapshots in the background.",
    "lookahead": "Like prefetch, but also unpacks the next snapshots in the background.",
}


def summary_for(strategy: Strategy, models: list[str]) -> str:
    """A built-in one is described in today's words, and not in those that a profile stored."""
    name, summary = strategy.name, STRATEGIES.get(strategy.name, strategy).summary
    on_events = [model not in SNAPSHOT_MODELS for model in models]
    if all(on_events) or name not in _ON_SNAPSHOTS:
        return summary
    return f"{summary} On snapshots: {_ON_SNAPSHOTS[name]}" if any(on_events) else _ON_SNAPSHOTS[name]
