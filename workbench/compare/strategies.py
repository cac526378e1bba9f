"""The sidebar's choice of strategies."""

from contextlib import suppress

import streamlit as st

from engine.analysis.workloads import listed
from engine.errors import InputError
from engine.models.specs import spec_of
from engine.strategies.grid import DEFAULT_LISTS
from engine.strategies.named import AUTO, STRATEGIES, refusal
from engine.strategies.strategy import STAGES
from engine.strategies.summaries import summary_for
from workbench.compare.settings import Settings
from workbench.store.own_strategies import parse_strategy, saved_strategies
from workbench.widgets.diagrams import diagrams_dialog
from workbench.widgets.fields import narrowing_pills
from workbench.widgets.markup import escape


def pick_strategies(settings: Settings, models: list[str]) -> list[str]:
    """Names, or the TOML of the user's own. Exact ones come first, to be the baseline."""
    specs = list(map(spec_of, models))
    stateless = any(not spec.state for spec in specs)
    saved = saved_strategies()
    texts = {file: each.text for file, each in saved.items() if each.strategy}
    measured = _add_measured(texts, settings.own_strategies)
    known = {**STRATEGIES, AUTO.name: AUTO, **{name: parse_strategy(text) for name, text in texts.items()}}
    names = sorted(known, key=lambda name: not known[name].exact)
    refused = [name for name in names if refusal(known[name], stateless)]
    offered = {name: known[name] for name in names if name not in refused}
    marked = {name: escape(name) + " (inexact)" * (not each.exact) for name, each in offered.items()}
    summaries = {name: summary_for(each, models) for name, each in offered.items()}
    described = "\n".join(f"- **{marked[name]}**: {escape(summaries[name])}" for name in offered)
    with st.container(gap="xxsmall"):
        chosen = narrowing_pills(
            "Strategies",
            "strategy",
            list(offered),
            [name for name in settings.asked.get("strategy", DEFAULT_LISTS["strategy"]) if name not in texts]
            + measured,
            format_func=lambda name: marked.get(name, name),
            help="A strategy orders the stages of a training step, and may overlap them. The first that is "
            f"chosen is the baseline, against which the others are measured.\n\n{described}",
        )
        exact = [known[name].exact for name in chosen]
        if refused:
            st.caption("Only these suit a model without node memory.")
        else:
            cost = " The cost is measured." if any(exact) else " Add an exact one to see the cost."
            st.caption("Inexact ones may cost accuracy." + cost * (not all(exact)))
        if broken := [file for file, each in saved.items() if each.problem]:
            st.caption(f"Left out: {escape(listed(broken))}, which cannot run. The What if page says why.")
        if st.button("What does each do?", key="diagrams", type="tertiary", icon=":material/view_timeline:"):
            absent = tuple(stage for stage in STAGES if all(stage in spec.absent_stages for spec in specs))
            fitted = {
                name: each.for_stateless(absent) if specs and absent else each
                for name, each in offered.items()
            }
            diagrams_dialog(fitted, summaries)
    return [texts.get(name, name) for name in chosen]


def _add_measured(texts: dict[str, str], measured: list[str]) -> list[str]:
    """The names of a result's own strategies. One that is not saved, or not as it was, joins `texts`."""
    by_content = {parse_strategy(text).to_toml(): name for name, text in texts.items()}
    names = []
    for text in measured:
        with suppress(InputError):
            strategy = parse_strategy(text)
            names.append(by_content.get(strategy.to_toml(), f"{strategy.name}, as measured"))
            texts.setdefault(names[-1], text)
    return names
