"""What is known of each model without torch. A new model is its own file, and one entry here."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Family:
    """Models that learn from one kind of graph, through the same stages."""

    options: tuple[str, ...]
    """Those that have a meaning for all of its models, and for no others."""
    learning_rate: float
    absent_stages: tuple[str, ...]
    batch: str
    row: str
    """These two are the words in which users hear of what it takes at a time, and of what it moves."""


EVENTS = Family(
    options=("batch_size", "chunks", "workers", "partition", "backend", "timeout", "time_scale"),
    learning_rate=1e-4,
    absent_stages=(),
    batch="batch",
    row="row",
)
SNAPSHOTS = Family(
    options=("window", "stride", "snapshots"),
    learning_rate=3e-3,  # an epoch has far fewer steps
    absent_stages=("relay", "write", "sync"),  # steps share only weights, and there is one worker
    batch="step",
    row="snapshot",
)


@dataclass(frozen=True)
class ModelSpec:
    family: Family
    location: str
    """Its class, as "module:Class"."""
    state: Literal["memory", "mailbox", None] = None
    """What a node carries from one batch to the next. A mailbox comes with a memory."""
    hops: int = 0
    """How far from a root it samples neighbours."""
    own_options: tuple[str, ...] = ()

    @property
    def options(self) -> tuple[str, ...]:
        """Beyond those that every model takes."""
        return self.family.options + self.own_options

    def fan_outs(self, neighbours: int) -> tuple[int, ...]:
        return (neighbours,) * self.hops


MODELS = {
    "tgn": ModelSpec(EVENTS, "engine.models.tgn:TGN", "memory", 1, ("dropout", "heads", "neighbours")),
    "jodie": ModelSpec(EVENTS, "engine.models.jodie:JODIE", "memory"),
    "apan": ModelSpec(EVENTS, "engine.models.apan:APAN", "mailbox", 0, ("heads", "neighbours")),
    "tgcn": ModelSpec(SNAPSHOTS, "engine.models.tgcn:TGCN", own_options=("cache",)),
    "evolvegcn": ModelSpec(SNAPSHOTS, "engine.models.evolvegcn:EvolveGCN", own_options=("cache",)),
    "dysat": ModelSpec(SNAPSHOTS, "engine.models.dysat:DySAT", own_options=("heads",)),
}
EVENT_MODELS, SNAPSHOT_MODELS = (
    tuple(name for name, spec in MODELS.items() if spec.family is family) for family in (EVENTS, SNAPSHOTS)
)


def spec_of(name: str) -> ModelSpec:
    """A user's model may take any event model's option. Only `find_model`, which imports it, knows more."""
    return MODELS.get(name) or ModelSpec(EVENTS, name, "memory", 1, ("dropout", "heads", "neighbours"))
