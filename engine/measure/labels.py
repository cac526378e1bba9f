"""Short names that tell a comparison's runs apart."""

from collections import Counter
from collections.abc import Sequence

from engine.config import RunConfig
from engine.strategies.named import STRATEGIES

_SELF_EXPLAINING = ("model", "device")


def run_labels(runs: Sequence[tuple[str, RunConfig]]) -> list[str]:
    """For each (graph name, configuration): its strategy and depth, then whatever else varies."""
    varying = [
        name
        for name in RunConfig.names()
        if name not in ("strategy", "depth") and len({getattr(config, name) for _, config in runs}) > 1
    ]
    several_graphs = len({graph for graph, _ in runs}) > 1
    seen: Counter[str] = Counter()
    labels = []
    for graph, config in runs:
        parts = [config.strategy + (f" d={config.depth}" if STRATEGIES[config.strategy].uses_depth else "")]
        for name in varying:
            value = getattr(config, name)
            parts.append(value if name in _SELF_EXPLAINING else f"{name.replace('_', ' ')} {value}")
        label = ", ".join(parts + [graph] * several_graphs)
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels
