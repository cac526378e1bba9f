"""Short names that tell a comparison's runs apart."""

from collections import Counter
from collections.abc import Sequence

from engine.config import RunConfig, applies
from engine.strategies.named import strategy_label

_SELF_EXPLAINING = ("model", "device")
_FOLLOWING_WORKERS = ("threads", "backend", "partition", "replay")


def run_labels(runs: Sequence[tuple[str, RunConfig]]) -> list[str]:
    """For each (graph name, configuration): its strategy and depth, then whatever else varies."""
    configs = [config for _, config in runs]
    varying = [
        name
        for name in RunConfig.names()
        if (name not in ("strategy", "depth") and _varies(name, configs))
        or (name == "precision" and any(config.rounds_products for config in configs))
    ]
    several_graphs = len({graph for graph, _ in runs}) > 1
    seen: Counter[str] = Counter()
    labels = []
    for graph, config in runs:
        parts = [strategy_label(config)]
        for name in (name for name in varying if applies(name, config.model)):
            value = getattr(config, name)
            if value is None or (name == "partition" and config.workers == 1):
                continue
            parts.append(value if name in _SELF_EXPLAINING else f"{name.replace('_', ' ')} {value}")
        label = ", ".join(parts + [graph] * several_graphs)
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def _varies(name: str, configs: Sequence[RunConfig]) -> bool:
    """A value that follows from the model, workers or strategy does not count, since they are named."""

    def cause(config: RunConfig) -> object:
        if name in _FOLLOWING_WORKERS:
            return config.model, config.workers
        return None if name == "model" else (config.model, config.strategy * (name == "chunks"))

    return len({(cause(config), getattr(config, name)) for config in configs}) > len(set(map(cause, configs)))
