"""Says where a program's Python was, from the frames that torch.profiler records with `with_stack=True`."""

import re

import numpy as np
import pandas as pd

from engine.interop.torch_names import without_folders
from engine.profile.nesting import find_enclosing, nearest_marked
from engine.profile.run import table
from engine.profile.trace_profile import LOADER, SAMPLE_COLUMNS, TGN

_FRAME = re.compile(r"(.+\.py)\((\d+)\): (.+)")
_LIBRARIES = re.compile(r"(?:.*(?:site|dist)-packages/|.*lib/python3|torch\w*/|numpy/|contextlib\.py|<)")
_LOADING = ("__next__", "__getitem__", "__getitems__")
_LAYER = re.compile(r"nn\.Module: (\w+Conv|TGNMemory)_\d+")


def sample_stacks(frames: pd.DataFrame, names: list[str], operators: pd.DataFrame) -> pd.DataFrame:
    """A sample as each frame and each operator begins, on each process's busiest thread.

    The line is that of the function's `def`, since the profiler notes no other.
    """
    if frames.empty:
        return table(SAMPLE_COLUMNS)
    counts = frames.groupby(["process", "thread"]).size()
    busiest = [thread for _, thread in counts.groupby("process").idxmax()]
    frames = frames[frames["thread"].isin(busiest)].reset_index(drop=True)
    moments = [(operators[operators["thread"].isin(busiest)], "start_ns"), (frames, "end_ns")]
    points = pd.concat(
        [rows[["process", "thread"]].assign(start_ns=rows[time] + 1) for rows, time in moments]
    )
    points = points.assign(end_ns=points["start_ns"]).set_axis(np.arange(len(points)) + len(frames))
    parent = find_enclosing(frames, points, "thread").sort_index().to_numpy(np.int64, na_value=-1)

    found = {}
    for column, describe in (("source", _describe_source), ("activity", _describe_activity)):
        codes, used = pd.factorize(frames["name"])
        texts = np.array([*(describe(names[name]) for name in used), ""], object)
        code = np.concatenate([codes, np.full(len(points) + 1, -1)])  # the last is for no frame
        found[column] = texts[code[nearest_marked(parent, texts[code[:-1]] != "")]]
    both = pd.concat([frames, points])
    samples = pd.DataFrame({"process": both["process"], "time_ns": both["start_ns"], **found})
    samples = samples.sort_values(["process", "time_ns"], kind="stable")
    labels = samples[["process", "source", "activity"]]
    at_operator = (samples.index >= len(frames)) & (samples.index < len(both) - len(frames))
    return samples[labels.ne(labels.shift()).any(axis=1) | at_operator].astype(SAMPLE_COLUMNS)


def _describe_source(frame: str) -> str:
    named = _FRAME.fullmatch(frame)
    if named is None or _LIBRARIES.match(named[1]):
        return ""
    return f"{without_folders(named[1])}:{named[2]} ({named[3]})"[:200]


def _describe_activity(frame: str) -> str:
    if layer := _LAYER.fullmatch(frame):
        return TGN if layer[1] == "TGNMemory" else layer[1]
    named = _FRAME.fullmatch(frame)
    return LOADER if named and named[3] in _LOADING and _describe_source(frame) else ""
