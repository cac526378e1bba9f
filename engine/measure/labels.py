"""Short names that tell a comparison's runs apart."""

from collections import Counter
from collections.abc import Sequence

from engine.config import RunConfig, applies
from engine.strategies.named import STRATEGIES

_SELF_EXPLAINING = ("model", "device")


def run_labels(runs: Sequence[tuple[str, RunConfig]]) -> list[str]:
    """For each (graph name, configuration): its strategy and depth, then whatever else varies."""
    varying = [
        name
        for name in RunConfig.names()
        if name not in ("strategy", "depth") and _varies(name, [config for _, config in runs])
    ]
    several_graphs = len({graph for graph, _ in runs}) > 1
    seen: Counter[str] = Counter()
    labels = []
    for graph, config in runs:
        parts = [config.strategy + (f" d={config.depth}" if STRATEGIES[config.strategy].uses_depth else "")]
        for name in (name for name in varying if applies(name, config.model)):
            value = getattr(config, name)
            parts.append(value if name in _SELF_EXPLAINING else f"{name.replace('_', ' ')} {value}")
        label = ", ".join(parts + [graph] * several_graphs)
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def _varies(name: str, configs: Sequence[RunConfig]) -> bool:
    """A default that follows from the model does not count, since the model is named."""
    values = {(config.model, getattr(config, name)) for config in configs}
    return len(values) > (1 if name == "model" else len({config.model for config in configs}))
