"""How a stage is named and explained to a reader. Its id stays in TOML, profiles and NVTX."""

from typing import NamedTuple

from engine.strategies.strategy import STAGES


class StageWords(NamedTuple):
    name: str
    gist: str
    """Two or three words, for a legend."""
    meaning: str


_NAMES = {"step": "optimiser"}  # since a step is also the unit that holds every stage
_GISTS = {
    "plan": "pick neighbours",
    "fetch": "load features",
    "read": "load memory",
    "relay": "refresh memory",
    "update": "new memory",
    "write": "save memory",
    "embed": "predict, loss",
    "backward": "gradients",
    "sync": "sum gradients",
    "step": "apply Adam",
}
_SNAPSHOT_GISTS = {
    "plan": "pack snapshots",
    "fetch": "load snapshots",
    "read": "rebuild graph",
    "update": "run the model",
}
_ACTIVITIES = {
    "plan": "sampling neighbours and negatives",
    "fetch": "loading the batch's features",
    "read": "reading node memory",
    "relay": "correcting node memory that was read early",
    "update": "updating node memory",
    "write": "storing node memory",
    "embed": "the forward pass",
    "backward": "computing gradients",
    "sync": "summing the workers' gradients",
    "step": "updating the weights",
}
_SNAPSHOT_ACTIVITIES = {
    "plan": "building the snapshots",
    "fetch": "loading the snapshots",
    "read": "unpacking the snapshots",
    "update": "the forward pass",
    "embed": "scoring the predictions",
}


def stage_words(stage: str, on_snapshots: bool = False) -> StageWords:
    """Any other name, such as a range in a user's trace, is shown as it is and has no meaning."""
    gists = _GISTS | _SNAPSHOT_GISTS if on_snapshots else _GISTS
    return StageWords(_NAMES.get(stage, stage), gists.get(stage, ""), STAGES.get(stage, ""))


def stage_activity(stage: str, on_snapshots: bool) -> str:
    """For a sentence, in which it reads after "spent on"."""
    return (_ACTIVITIES | _SNAPSHOT_ACTIVITIES if on_snapshots else _ACTIVITIES).get(stage, stage)
