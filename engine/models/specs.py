"""What is known of each model without torch. A new model is its own file, and one entry here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

MAX_LAYERS, MAX_NEIGHBOURS = 3, 511
ATTENDED_NEIGHBOURS = 32
"""The most, since attention's kernels give each neighbour one bit of a word."""
USUAL_SIZES = {"dim": 100, "neighbours": 10, "layers": 1, "dropout": 0.1}


@dataclass(frozen=True, kw_only=True)
class Family:
    """Models that learn from one kind of graph, through the same stages."""

    options: tuple[str, ...]
    """Those that have a meaning for all of its models, and for no others."""
    learning_rate: float | None
    """None where it follows from the graph."""
    stateless_lacks: tuple[str, ...]
    """The stages that its models do without, unless their nodes carry a state."""
    batch: str
    row: str
    """These two are the words in which users hear of what it takes at a time, and of what it moves."""


EVENTS = Family(
    options=(
        *("batch_size", "chunks", "workers", "partition", "backend", "timeout", "time_scale"),
        *("eval_negatives", "split", "withhold", "pair_history", "pair_lag"),
    ),
    learning_rate=1e-4,
    stateless_lacks=("read", "relay", "write"),
    batch="batch",
    row="row",
)
SNAPSHOTS = Family(
    options=("window", "stride", "snapshots", "horizon", "own_history"),
    learning_rate=None,
    stateless_lacks=("relay", "write", "sync"),  # steps share only weights, and there is one worker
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
    samples_neighbours: bool = False
    own_options: tuple[str, ...] = ()
    sizes: Mapping[str, Any] = field(default_factory=dict)
    """Its defaults, where they are not the usual ones."""
    most_neighbours: int = ATTENDED_NEIGHBOURS

    @property
    def options(self) -> tuple[str, ...]:
        """Beyond those that every model takes."""
        return self.family.options + self.own_options

    @property
    def defaults(self) -> dict[str, Any]:
        return {"learning_rate": self.family.learning_rate, **USUAL_SIZES, **self.sizes}

    @property
    def absent_stages(self) -> tuple[str, ...]:
        return () if self.state else self.family.stateless_lacks

    def fan_outs(self, neighbours: int, layers: int) -> tuple[int, ...]:
        return (neighbours,) * layers * self.samples_neighbours


def _without_memory(
    location: str, options: tuple[str, ...], most_neighbours: int = MAX_NEIGHBOURS, **sizes: float
) -> ModelSpec:
    """At the sizes with which DyGLib published its scores (Yu et al., 2023)."""
    sizes = {"dim": 172, "neighbours": 20, **sizes}
    return ModelSpec(EVENTS, f"engine.models.{location}", None, True, options, sizes, most_neighbours)


_MIXING = ("dropout", "neighbours")
_ATTENDING = (*_MIXING, "heads", "layers")
OWN_OPTIONS = (*_ATTENDING, "decay_time", "model_options")

MODELS = {
    "tgn": ModelSpec(EVENTS, "engine.models.tgn:TGN", "memory", True, _ATTENDING),
    "jodie": ModelSpec(EVENTS, "engine.models.jodie:JODIE", "memory"),
    "apan": ModelSpec(EVENTS, "engine.models.apan:APAN", "mailbox", False, ("heads", "neighbours")),
    "tgat": _without_memory("tgat:TGAT", _ATTENDING, ATTENDED_NEIGHBOURS, layers=2),
    "graphmixer": _without_memory("graphmixer:GraphMixer", _MIXING, dropout=0.4),
    "dygformer": _without_memory("dygformer:DyGFormer", (*_MIXING, "heads"), neighbours=31),
    "tpnet": _without_memory("tpnet:TPNet", (*_MIXING, "decay_time")),
    "tgcn": ModelSpec(SNAPSHOTS, "engine.models.tgcn:TGCN", own_options=("cache", "convolve_state")),
    "evolvegcn": ModelSpec(SNAPSHOTS, "engine.models.evolvegcn:EvolveGCN", own_options=("cache",)),
    "dysat": ModelSpec(SNAPSHOTS, "engine.models.dysat:DySAT", own_options=("heads",)),
}
EVENT_MODELS, SNAPSHOT_MODELS = (
    tuple(name for name, spec in MODELS.items() if spec.family is family) for family in (EVENTS, SNAPSHOTS)
)


def spec_of(name: str) -> ModelSpec:
    """A user's model may take any event model's option. Only `find_model`, which imports it, knows more."""
    return MODELS.get(name) or ModelSpec(EVENTS, name, "memory", True, OWN_OPTIONS)
