"""The sidebar: what to compare, how long that will take, and Run."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from engine.analysis.duration import estimate_seconds
from engine.analysis.outline import check_cut
from engine.analysis.workloads import listed
from engine.config import EVENT_MODELS, MeasureConfig, RunConfig, flags
from engine.errors import InputError
from engine.strategies.grid import DEFAULT_LISTS, DEFAULT_STEPS, expand_runs
from engine.strategies.named import STRATEGIES, refusal
from workbench.compare.models import chosen_models, model_options
from workbench.fields import device_field, field_of, number_field
from workbench.graph_picker import GraphsForm, pick_graphs
from workbench.job_status import launch, refuse_run, run_button
from workbench.jobs import Request, new_id
from workbench.library import profile_path, recent_runs
from workbench.markup import counted, escape

DEPTHS = sorted({0, 1, 2, 4, 8, 16, *DEFAULT_LISTS["depth"]})

# A strategy's own summary speaks of rows, which a snapshot model does not have.
_ON_SNAPSHOTS = {
    "serial": "Builds, moves and prepares every snapshot of every step, one stage at a time.",
    "dedup": "Prepares each snapshot once, and sends only its difference where that is smaller.",
    "lookahead": "prefetch, with read preparing snapshots ahead on a lane of its own.",
}


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    graphs = pick_graphs(reads_edge_features=any(model in EVENT_MODELS for model in chosen_models()))
    options = model_options(graphs.sequences())
    options |= _strategies(options["model"])
    options |= _hardware()
    left, right = st.columns(2, gap="xsmall")
    with left:
        default = str(DEFAULT_STEPS[options["device"]])
        options["steps"] = number_field(RunConfig, "steps", "Steps", placeholder=default, help=None)
    with right:
        measure = MeasureConfig(repeats=number_field(MeasureConfig, "repeats", "Repeats", help=None))
    st.caption(
        "Each repeat times the same steps, from the middle of the graph. More repeats narrow the intervals."
    )
    with top:
        _run_panel(graphs, {name: value for name, value in options.items() if value is not None}, measure)


def _strategies(models: list[str]) -> dict[str, Any]:
    chosen = []
    with st.container(gap=None):
        st.markdown(":small[Strategies]", help="The first that is ticked is the baseline.")
        for name, strategy in STRATEGIES.items():
            if reason := refusal(strategy, any(model not in EVENT_MODELS for model in models)):
                st.checkbox(name, key=f"strategy-{name}-disabled", disabled=True)
            elif st.checkbox(name, name in DEFAULT_LISTS["strategy"], key=f"strategy-{name}"):
                chosen.append(name)
            st.container(key=f"summary-{name}").caption(escape(reason or _summary(name, models)))
    pipelined = any(STRATEGIES[name].uses_depth for name in chosen)
    reason = None if pipelined else "No pipelined strategy is chosen."
    return {"strategy": chosen, "depth": _several("depth", "Depths", DEPTHS, DEFAULT_LISTS["depth"], reason)}


def _summary(name: str, models: list[str]) -> str:
    summary, on_events = STRATEGIES[name].summary, [model in EVENT_MODELS for model in models]
    if all(on_events) or name not in _ON_SNAPSHOTS:
        return summary
    return f"{summary} On snapshots: {_ON_SNAPSHOTS[name]}" if any(on_events) else _ON_SNAPSHOTS[name]


def _hardware() -> dict[str, Any]:
    device = device_field()
    on_cpu = device == "cpu"
    one_memory = "A CPU has only one memory." if on_cpu else None
    no_replay = "CUDA graphs need a GPU." if on_cpu else None
    # Where both of a pair are chosen, the first is the baseline.
    return {
        "device": device,
        "placement": _several("placement", "Placement", ["device", "host"], ["device"], one_memory),
        "kernels": _several("kernels", "Kernels", ["reference", "fused"], ["fused"], None),
        "replay": _several("replay", "Replay", ["off", "on"], ["off" if on_cpu else "on"], no_replay),
    }


def _several(
    name: str, label: str, values: Sequence[Any], default: list[Any], reason: str | None
) -> list[Any] | None:
    """Values to compare; or `None`, with the control disabled, where there is a `reason` against it."""
    description = field_of(RunConfig, name).metadata["help"].removesuffix(" auto is on for a GPU.")
    with st.container(gap="xxsmall"):
        chosen = st.pills(
            label,
            values,
            selection_mode="multi",
            default=default,
            disabled=reason is not None,
            # While disabled it shows the default, and not a choice that would be ignored.
            key=name if reason is None else f"{name}-disabled",
            help=f"{description} Choose several to compare them.",
        )
        if reason is not None:
            st.caption(reason)
    return None if reason else [value for value in values if value in chosen]


def _run_panel(form: GraphsForm, options: dict[str, Any], measure: MeasureConfig) -> None:
    try:
        graphs = form.choices()
        for name, value in options.items():
            if value == []:
                raise InputError(f"Choose at least one {'kind of kernel' if name == 'kernels' else name}.")
        configs = expand_runs(options)
        for config in (config for config in configs if config.on_snapshots):
            for graph in graphs:
                check_cut(graph.name, graph.outline, config)
    except InputError as error:
        refuse_run(error)
        return

    runs, earlier = counted(len(configs) * len(graphs), "run"), recent_runs()
    seconds = estimate_seconds(configs, measure, [graph.outline for graph in graphs], earlier)
    basis = "An estimate, from this machine's last runs." if earlier else "A rough estimate, with compiling."
    if run_button(f"**{runs}, about {_duration(seconds)}.** {basis}"):
        job_id, reading = new_id(), flags(form.reading)
        settings = flags({**options, "repeats": measure.repeats, "out": profile_path(job_id), "json": True})
        compare = ["compare", *(graph.source for graph in graphs), *reading, *settings]
        request = Request(
            kind="compare",
            title=f"{runs} of {listed(options['model'])} on {listed(graph.name for graph in graphs)}",
            commands=[*(graph.make for graph in graphs if graph.make), compare],
            graphs=[[graph.source, *reading] for graph in graphs],
        )
        launch(job_id, request)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
