"""The Workers tab: what more workers gain, and what they send each other."""

import streamlit as st

from engine.analysis.compare.headline import relation
from engine.analysis.compare.workers import mixes_replay, partitions_of, scaling_lines, sent, with_workers
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.report.figures.speedups import scaling_figure
from engine.report.figures.workers import matrix_figure, sent_kinds_figure, served_figure
from engine.util.words import byte_size, pluralise
from workbench.compare.evidence import interval_notes
from workbench.compare.tab_parts import fold_method, lead, pick_run
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape


def workers(profile: Profile) -> None:
    shared, lines = with_workers(profile.runs), scaling_lines(profile.runs)
    lead(_conclusion(lines))
    st.caption("**Worker**: one of the processes that train together, each on a part of every batch.")
    if lines:
        show_chart(scaling_figure(lines), "scaling")
        st.caption(" ".join(interval_notes([run for line in lines for run in line])))
    else:
        st.markdown("To see what more of them gain, choose several counts under **Workers** and press Run.")
    st.markdown("##### Who sends node memory to whom")
    largest = max(shared, key=lambda run: (run.config.workers, run.exact, run.speedup))
    _show_traffic(pick_run("Run", "traffic", shared, largest), profile.runs)
    st.markdown("##### What is sent")
    show_chart(sent_kinds_figure(shared), "sent-kinds")
    st.caption("**Rows**: node memory. **Routes**: the lists of rows that workers ask each other for.")
    notes = [
        "The batch size stays the same, and the workers divide each batch among them.",
        "Gradients are counted as a ring all-reduce would send them.",
    ]
    if mixes_replay(lines):
        notes.append(
            "Only some runs used CUDA graphs (replay), which favours them: workers that share a GPU cannot."
        )
    fold_method(notes)


def _conclusion(lines: list[list[Run]]) -> str:
    """Of the line that ends on the fastest run."""
    if not lines:
        return "These charts show what the workers send each other in a step, and less is better."
    few, *_, many = max(lines, key=lambda line: (line[-1].exact, line[-1].speedup))
    return (
        f"{escape(many.strategy)} on {pluralise(many.config.workers, 'worker')} {relation(many, few)} "
        f"the same strategy on {pluralise(few.config.workers, 'worker')}."
    )


def _show_traffic(run: Run, runs: list[Run]) -> None:
    if not run.traffic.row_bytes_sent:
        st.caption("This run's workers sent each other no node memory.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        show_chart(matrix_figure(run), "matrix")
        st.caption(f"The workers send each other {byte_size(sent(run).rows)} of node memory a step.")
    with right:
        show_chart(served_figure(partitions_of(run, runs)), "served")
        st.caption(
            "Each worker owns some of the nodes, as the **partition** decides, and serves their memory to "
            "the others. Even bars are best. **Imbalance**: the tallest bar over the mean, so 1 is even."
        )
