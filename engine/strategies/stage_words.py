"""How a stage is named and explained to a reader. Its id stays in TOML, profiles and NVTX."""

from typing import NamedTuple

from engine.strategies.strategy import DISK, STAGES


class StageWords(NamedTuple):
    name: str
    gist: str
    """Two or three words, for a legend."""
    meaning: str


_NAMES = {"step": "optimiser"}  # since a step is also the unit that holds every stage
_MEANINGS = STAGES | {
    DISK: "Reads from their file the features that the next batches need and the cache lacks"
}
# Each stage's gist, and its activity.
_ON_EVENTS = {
    "plan": ("pick neighbours", "sampling neighbours and negatives"),
    DISK: ("read the file", "reading features from disk"),
    "fetch": ("load features", "loading the batch's features"),
    "read": ("node memory", "reading node memory"),
    "relay": ("fix early reads", "correcting node memory that was read early"),
    "update": ("node memory", "updating node memory"),
    "write": ("node memory", "storing node memory"),
    "embed": ("forward pass", "the forward pass"),
    "backward": ("gradients", "computing gradients"),
    "sync": ("sum gradients", "summing the workers' gradients"),
    "step": ("apply Adam", "updating the weights"),
}
_ON_SNAPSHOTS = {
    "plan": ("pack snapshots", "building the snapshots"),
    "fetch": ("load snapshots", "loading the snapshots"),
    "read": ("rebuild graph", "unpacking the snapshots"),
    "update": ("forward, layers", "the forward pass through the layers"),
    "embed": ("forward, output", "the forward pass through the output and the loss"),
}


def stage_words(stage: str, on_snapshots: bool = False) -> StageWords:
    """Any other name, such as a range in a user's trace, is shown as it is and has no meaning."""
    gist, activity = _look_up(stage, on_snapshots)
    meaning = activity.capitalize() if on_snapshots and stage in _ON_SNAPSHOTS else _MEANINGS.get(stage, "")
    return StageWords(_NAMES.get(stage, stage), gist, meaning)


def stage_activity(stage: str, on_snapshots: bool) -> str:
    """For a sentence, in which it reads after "spent on"."""
    return _look_up(stage, on_snapshots)[1]


def _look_up(stage: str, on_snapshots: bool) -> tuple[str, str]:
    return (_ON_EVENTS | _ON_SNAPSHOTS if on_snapshots else _ON_EVENTS).get(stage, ("", stage))
