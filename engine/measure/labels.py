"""Short names that tell a comparison's runs apart, or an evaluation's rows."""

from collections import Counter
from collections.abc import Sequence

from engine.config import RunConfig, applies
from engine.strategies.named import strategy_label, strategy_of

_SELF_EXPLAINING = ("model", "device")
_FOLLOWING_WORKERS = ("threads", "backend", "partition", "replay")


def run_labels(runs: Sequence[tuple[str, RunConfig]], by_model: bool = False) -> list[str]:
    """For each (graph name, configuration): its strategy and depth, then whatever else varies.

    `by_model` leads with the model, and names the strategy only where that varies or is inexact.
    """
    configs = [config for _, config in runs]
    varying = [
        name
        for name in RunConfig.names()
        if (name not in ("strategy", "depth", *["model"] * by_model) and _varies(name, configs))
        or (name == "pair_history" and by_model)
        or (name == "precision" and any(config.rounds_products for config in configs))
    ]
    several_graphs = len({graph for graph, _ in runs}) > 1
    several_strategies = _varies("strategy", configs) or _varies("depth", configs)
    names = {config.model: config.model.rpartition(":")[2] for config in configs}
    if len(set(names.values())) < len(names):  # a user's model goes by its class, where that is enough
        names = {model: model for model in names}
    seen: Counter[str] = Counter()
    labels = []
    for graph, config in runs:
        parts = [names[config.model]] * by_model
        if not by_model or several_strategies or not strategy_of(config).exact:
            parts.append(strategy_label(config))
        for name in (name for name in varying if applies(name, config.model)):
            value = getattr(config, name)
            unused = {"partition": config.workers == 1, "pair_lag": not config.pair_history}
            is_switch = isinstance(value, bool)
            if value is None or (is_switch and value == getattr(RunConfig, name)) or unused.get(name):
                continue
            words = "no " * (value is False) + name.replace("_", " ") + f" {value}" * (not is_switch)
            parts.append(value if name in _SELF_EXPLAINING else words)
        label = ", ".join(parts + [graph] * several_graphs)
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def _varies(name: str, configs: Sequence[RunConfig]) -> bool:
    """A value that follows from the model, workers or strategy does not count, since they are named."""

    def cause(config: RunConfig) -> object:
        if name in _FOLLOWING_WORKERS:
            return config.model, config.workers
        if name == "pair_lag":
            return config.model, config.pair_history
        return None if name == "model" else (config.model, config.strategy * (name == "chunks"))

    return len({(cause(config), getattr(config, name)) for config in configs}) > len(set(map(cause, configs)))
