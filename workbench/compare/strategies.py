"""The sidebar's choice of strategies."""

import streamlit as st

from engine.analysis.workloads import listed
from engine.config import EVENT_MODELS
from engine.strategies.grid import DEFAULT_LISTS
from engine.strategies.named import STRATEGIES, refusal
from workbench.fields import narrowing_pills

# A strategy's own summary speaks of rows, which a snapshot model does not have.
_ON_SNAPSHOTS = {
    "serial": "Builds, moves and prepares every snapshot of every step, one stage at a time.",
    "dedup": "Prepares each snapshot once, and sends only its difference where that is smaller.",
    "lookahead": "prefetch, with read preparing snapshots ahead on a lane of its own.",
}


def pick_strategies(models: list[str]) -> list[str]:
    """Exact ones come first, so that the baseline is exact whenever it can be."""
    on_snapshots = any(model not in EVENT_MODELS for model in models)
    names = sorted(STRATEGIES, key=lambda name: not STRATEGIES[name].exact)
    refused = [name for name in names if refusal(STRATEGIES[name], on_snapshots)]
    offered = [name for name in names if name not in refused]
    summaries = "\n".join(f"- **{_marked(name)}**: {_summary(name, models)}" for name in offered)
    with st.container(gap="xxsmall"):
        chosen = narrowing_pills(
            "Strategies",
            "strategy",
            offered,
            DEFAULT_LISTS["strategy"],
            format_func=_marked,
            help=f"The first that is chosen is the baseline.\n\n{summaries}",
        )
        exact = [STRATEGIES[name].exact for name in chosen]
        if refused:
            st.caption(f"{listed(refused)} move memory rows, and a snapshot model has none.")
        elif not all(exact):
            st.caption(
                "An inexact strategy trains another model. "
                + ("Its cost in accuracy is measured." if any(exact) else "Add an exact one to see the cost.")
            )
    return chosen


def _marked(name: str) -> str:
    return name if STRATEGIES[name].exact else f"{name} (inexact)"


def _summary(name: str, models: list[str]) -> str:
    summary, on_events = STRATEGIES[name].summary, [model in EVENT_MODELS for model in models]
    if all(on_events) or name not in _ON_SNAPSHOTS:
        return summary
    return f"{summary} On snapshots: {_ON_SNAPSHOTS[name]}" if any(on_events) else _ON_SNAPSHOTS[name]
