"""What samples of a program's Python add: the lines that take its time, and the layers that we replace."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.causes import find_samples
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.work import Role
from engine.profile.trace_profile import TGN

_REPLACED = ("GATConv", "GATv2Conv", "AGNNConv", "TransformerConv")
_WORTH_SAYING = 0.05


def sum_lines(loop: Loop, path: pd.DataFrame) -> dict[str, float]:
    """Source line → ms a step of the critical path there, outside every operator, the largest first."""
    trace, found = loop.program.trace, []
    plain = (
        (path["role"] == Role.HOST)
        & (loop.program.ranges.operator[path["span"]] == NONE)
        & (path["call"] == NONE)
    )
    for process, samples in trace.samples.groupby("process"):
        own = path[plain & (path["process"] == process)].sort_values("asked")
        # The path's time so far, at each sample. Each sample has the time until the next.
        so_far, ends = own["ms"].cumsum(), own["asked"] + own["duration"].clip(lower=1)
        times = np.column_stack([own["asked"], ends]).ravel()
        if len(own):
            reached = np.interp(
                samples["time_ns"], times, np.column_stack([so_far - own["ms"], so_far]).ravel()
            )
            found.append(pd.Series(np.diff(reached, append=so_far.iloc[-1]), samples["source"].to_numpy()))
    if not found:
        return {}
    sums = pd.concat(found).groupby(level=0).sum().drop("", errors="ignore").sort_values(ascending=False)
    return {str(source): float(ms) for source, ms in sums.items() if ms > 0}


def suggest_replacements(loop: Loop, path: pd.DataFrame, total_ms: float) -> list[str]:
    if (trace := loop.program.trace).samples.empty:
        return []
    sample = find_samples(trace, path["process"].to_numpy(), path["asked"].to_numpy())
    shares = path["ms"].groupby(np.append(trace.samples["activity"], "")[sample]).sum() / total_ms
    notes = [
        f"PyG's {name} takes {shares[name]:.0%} of the time in its forward pass alone. "
        f"`engine.nn.{name}` takes the same arguments and weights, and fuses its attention."
        for name in _REPLACED
        if shares.get(name, 0) >= _WORTH_SAYING
    ]
    if shares.get(TGN, 0) >= _WORTH_SAYING:
        notes.append(
            f"PyG's TGN memory and neighbour loader take {shares[TGN]:.0%} of the time, before their "
            "backward pass. `dgnn train EVENTS --model tgn` trains a TGN with all that planned ahead."
        )
    return notes
