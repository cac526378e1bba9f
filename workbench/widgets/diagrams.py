"""Shows what strategies do: each one's summary, and its diagram."""

from collections.abc import Mapping

import streamlit as st

from engine.analysis.simulate.schematic import schematic
from engine.report.figures.lanes import diagram_figure
from engine.strategies.named import AUTO
from engine.strategies.strategy import Strategy
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

SCHEMATIC = (
    "A sketch: the order of the stages is real, but their lengths are made up. Each row is a lane, and lanes "
    "work at the same time. Numbers are batches; one plan serves many of them."
)


def describe(strategy: Strategy, summary: str) -> None:
    badge = " :orange-badge[inexact: may cost accuracy]" * (not strategy.exact)
    st.markdown(f"**{escape(strategy.name)}**{badge} · {escape(summary or 'No summary.')}")


@st.dialog("How the strategies order their stages", width="large")
def diagrams_dialog(strategies: Mapping[str, Strategy], summaries: Mapping[str, str]) -> None:
    st.caption(f"{SCHEMATIC} All share one scale and prepare at most one batch ahead, so shorter is faster.")
    drawn = {key: each.at_depth(1) for key, each in strategies.items() if key != AUTO.name}
    width = max(schematic(each)["end_ms"].max() for each in drawn.values())
    for position, (key, strategy) in enumerate(strategies.items()):
        with st.container(gap="xxsmall"):
            describe(strategy, summaries[key])
            if key in drawn:
                show_chart(diagram_figure(drawn[key], width), f"diagram-{position + 1}")
