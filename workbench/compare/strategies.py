"""The sidebar's choice of strategies."""

import streamlit as st

from engine.analysis.workloads import listed
from engine.models.specs import EVENT_MODELS, SNAPSHOTS
from engine.strategies.grid import DEFAULT_LISTS
from engine.strategies.named import AUTO, STRATEGIES, refusal
from engine.strategies.strategy import Strategy
from workbench.store.own_strategies import saved_strategies
from workbench.widgets.diagrams import diagrams_dialog
from workbench.widgets.fields import narrowing_pills
from workbench.widgets.markup import escape

# A strategy's own summary speaks of rows, which a snapshot model does not have.
_ON_SNAPSHOTS = {
    "serial": "Builds, moves and prepares every snapshot of every step, one stage at a time.",
    "dedup": "Prepares each snapshot once, and sends only its difference where that is smaller.",
    "lookahead": "prefetch, with read preparing snapshots ahead on a lane of its own.",
}


def pick_strategies(models: list[str]) -> list[str]:
    """Names, or the TOML of the user's own. Exact ones come first, to be the baseline."""
    on_snapshots = any(model not in EVENT_MODELS for model in models)
    saved = saved_strategies()
    known = {**STRATEGIES, AUTO.name: AUTO}
    known |= {file: each.strategy for file, each in saved.items() if each.strategy}
    names = sorted(known, key=lambda name: not known[name].exact)
    refused = [name for name in names if refusal(known[name], on_snapshots)]
    offered = {name: known[name] for name in names if name not in refused}
    marked = {name: escape(name) + " (inexact)" * (not each.exact) for name, each in offered.items()}
    summaries = {name: summary_for(each, models) for name, each in offered.items()}
    described = "\n".join(f"- **{marked[name]}**: {escape(summaries[name])}" for name in offered)
    with st.container(gap="xxsmall"):
        chosen = narrowing_pills(
            "Strategies",
            "strategy",
            list(offered),
            DEFAULT_LISTS["strategy"],
            format_func=lambda name: marked.get(name, name),
            help=f"The first that is chosen is the baseline.\n\n{described}",
        )
        exact = [known[name].exact for name in chosen]
        if refused:
            st.caption(f"{escape(listed(refused))} move memory rows, and a snapshot model has none.")
        elif not all(exact):
            st.caption(
                "An inexact strategy trains another model. "
                + ("Its cost in accuracy is measured." if any(exact) else "Add an exact one to see the cost.")
            )
        if broken := [file for file, each in saved.items() if each.problem]:
            st.caption(f"Left out: {escape(listed(broken))}, which cannot run. The What if page says why.")
        if st.button("Show their diagrams", key="diagrams", type="tertiary", icon=":material/view_timeline:"):
            only_snapshots = on_snapshots and not any(model in EVENT_MODELS for model in models)
            fitted = {
                name: each.for_stateless(SNAPSHOTS.absent_stages) if only_snapshots else each
                for name, each in offered.items()
            }
            diagrams_dialog(fitted, summaries)
    return [saved[name].text if name in saved else name for name in chosen]


def summary_for(strategy: Strategy, models: list[str]) -> str:
    name, summary = strategy.name, strategy.summary
    on_events = [model in EVENT_MODELS for model in models]
    if all(on_events) or name not in _ON_SNAPSHOTS:
        return summary
    return f"{summary} On snapshots: {_ON_SNAPSHOTS[name]}" if any(on_events) else _ON_SNAPSHOTS[name]
