"""A run's spans lane by lane, as every timeline export needs them."""

import pandas as pd

from engine.trace.run import Run


def lanes(run: Run) -> dict[str, pd.DataFrame]:
    """Lane name → its spans in time order. Lanes come in the order of their strategy's stages."""
    spans = run.spans.sort_values(["start_ns", "end_ns", "span"])
    if spans.empty:
        return {}
    # Putting device times on the host's clock can leave a start just below zero, which viewers drop.
    origin = min(0, spans["start_ns"].min())
    spans = spans.assign(start_ns=spans["start_ns"] - origin, end_ns=spans["end_ns"] - origin)

    order = list(dict.fromkeys([*run.definition.lanes.values(), *spans["lane"]]))
    groups = dict(list(spans.groupby(["worker", "lane"])))
    several = spans["worker"].nunique() > 1
    return {
        f"{lane}, worker {worker}" if several else lane: groups[worker, lane]
        for worker, lane in sorted(groups, key=lambda key: (key[0], order.index(key[1])))
    }
