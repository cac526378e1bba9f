"""What each of a trace's ranges is, and what it lies under."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.summary import label_ranges
from engine.profile.nesting import nearest_marked
from engine.profile.trace_profile import OPERATOR, STEP_MARK, TraceProfile

PROFILER_STEP, DATA_LOADER = "ProfilerStep#", "enumerate(DataLoader)"
LOADER_WITH_WORKERS = f"{DATA_LOADER}#_MultiProcessing"
_BACKWARD = "autograd::engine::evaluate_function: "
_COMPILED = ("Torch-Compiled Region", "CompiledFunction")


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each array follows the rows of `spans`, with one more at the end, so that `NONE` indexes it too."""

    names: list[str]
    name: np.ndarray
    """An operator's as PyTorch has it, less autograd's prefix. Numbered ranges share one, as "step #"."""
    parent: np.ndarray
    is_operator: np.ndarray
    is_own: np.ndarray
    """A range that the program or a library marked: no operator, and none of a profiler's steps."""
    operator: np.ndarray
    """The outermost operator that it is or lies under, which is the one that the program called.

    What `torch.compile` wraps around operators counts only for the time between them.
    """
    own_range: np.ndarray
    """The innermost such range."""

    def named(self, *prefixes: str) -> np.ndarray:
        return np.array([name.startswith(prefixes) for name in self.names], bool)[self.name]

    def under(self, marked: np.ndarray) -> np.ndarray:
        """Whether each is marked, or lies under one that is."""
        return nearest_marked(self.parent, marked) != NONE


def read_ranges(trace: TraceProfile) -> Ranges:
    spans = trace.spans
    is_operator = np.append(spans["domain"] == OPERATOR, False)
    is_range = np.append(spans["kind"] == "range", False)
    labels = label_ranges(spans).where((is_range & ~is_operator)[:-1], spans["stage"])
    code, names = pd.factorize(labels.str.removeprefix(_BACKWARD))
    is_step = np.append(spans["stage"].str.startswith(PROFILER_STEP) | (spans["stage"] == STEP_MARK), False)
    parent = np.append(spans["parent"].to_numpy(np.int64, na_value=NONE), NONE)
    is_plain = is_operator & ~np.append(names.str.startswith(_COMPILED), False)[np.append(code, len(names))]
    outermost = nearest_marked(parent, is_plain & (nearest_marked(parent, is_plain)[parent] == NONE))
    is_own = is_range & ~is_operator & ~is_step
    return Ranges(
        names=[*names, ""],
        name=np.append(code, len(names)),
        parent=parent,
        is_operator=is_operator,
        is_own=is_own,
        operator=np.where(outermost == NONE, nearest_marked(parent, is_operator), outermost),
        own_range=nearest_marked(parent, is_own),
    )
