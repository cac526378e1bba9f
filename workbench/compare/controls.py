"""The sidebar: what to compare, and Run."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from engine.analysis.graph.preview import check_snapshots
from engine.analysis.workloads import listed
from engine.config import PRECISIONS, MeasureConfig, RunConfig, applies
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.windows import check_lengths
from engine.instrument import machine
from engine.models.specs import EVENT_MODELS
from engine.strategies.grid import DEFAULT_LISTS, DEFAULT_STEPS, expand_runs
from engine.strategies.named import AUTO, named_strategy
from engine.util.options import flags
from engine.util.words import pluralise
from workbench.compare.models import chosen_models, model_options
from workbench.compare.strategies import pick_strategies
from workbench.graph_picker import GraphsForm, pick_graphs
from workbench.jobs.capacity import WORKERS
from workbench.jobs.job import Request, new_id
from workbench.store.library import profile_path
from workbench.store.own_strategies import job_argument
from workbench.widgets.fields import device_field, field_of, number_field
from workbench.widgets.job_status import launch, refuse_run, run_button

DEPTHS = sorted({0, 1, 2, 4, 8, 16, *DEFAULT_LISTS["depth"]})

_ONE_OF = {"kernels": "kind of kernel", "workers": "count of workers"}


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    graphs = pick_graphs(reads_edge_features=any(model in EVENT_MODELS for model in chosen_models()))
    options = model_options(graphs.sequences())
    options |= _strategies(options["model"])
    options |= _workers(options["model"])
    options |= _hardware(with_workers=bool(options.get("workers")))
    left, right = st.columns(2, gap="xsmall")
    with left:
        default = str(DEFAULT_STEPS[options["device"]])
        options["steps"] = number_field(RunConfig, "steps", "Steps", placeholder=default, help=None)
    with right:
        method = {"repeats": number_field(MeasureConfig, "repeats", "Repeats", help=None)}
    st.caption(
        "Each repeat times the same steps, from the middle of the graph. More repeats narrow the intervals."
    )
    method |= _accuracy_options(options["strategy"], options["precision"])
    with top:
        _run_panel(graphs, {name: value for name, value in options.items() if value is not None}, method)


def _strategies(models: list[str]) -> dict[str, Any]:
    chosen = pick_strategies(models)
    pipelined = any(named_strategy(name).uses_depth for name in chosen)
    unused = "auto picks its own depth." if AUTO.name in chosen else "No pipelined strategy is chosen."
    reason = None if pipelined else unused
    return {"strategy": chosen, "depth": _several("depth", "Depths", DEPTHS, DEFAULT_LISTS["depth"], reason)}


def _workers(models: list[str]) -> dict[str, Any]:
    """Nothing for one worker, so that the command stays short."""
    only_snapshots = bool(models) and not any(applies("workers", model) for model in models)
    no_workers = "A snapshot model trains on one worker." if only_snapshots else None
    with st.container(gap="xxsmall"):
        counts = _several("workers", "Workers", WORKERS, [1], no_workers)
        most, cores = max(counts or [1]), machine.usable_cores()
        if most > cores:
            st.caption(
                f":orange[{most} workers would share {pluralise(cores, 'core')}, which slows them all.]"
            )
    one_owner = "One worker owns every node." if most == 1 else None
    ways = field_of(RunConfig, "partition").metadata["choices"]
    partitions = _several("partition", "Partition", ways, [RunConfig.partition], one_owner)
    return {} if counts == [1] else {"workers": counts, "partition": partitions}


def _hardware(with_workers: bool) -> dict[str, Any]:
    device = device_field()
    on_cpu = device == "cpu"
    one_memory = "A CPU has only one memory." if on_cpu else None
    no_tensor_cores = "Lower precisions need a GPU." if on_cpu else None
    no_replay = "Workers cannot replay, so no run does." if with_workers else None
    no_replay = "CUDA graphs need a GPU." if on_cpu else no_replay
    # Where both of a pair are chosen, the first is the baseline.
    options = {
        "device": device,
        "placement": _several("placement", "Placement", ["auto", "device", "host"], ["auto"], one_memory),
        "kernels": _several("kernels", "Kernels", ["reference", "fused"], ["fused"], None),
        "precision": _several("precision", "Precision", PRECISIONS, ["float32"], no_tensor_cores),
        "replay": _several("replay", "Replay", ["off", "on"], ["off" if no_replay else "on"], no_replay),
    }
    # Left to itself, one worker would replay, and the comparison would change two things at once.
    return options | ({"replay": "off"} if with_workers and not on_cpu else {})


def _accuracy_options(strategies: list[str], precisions: list[str] | None) -> dict[str, int]:
    if all(named_strategy(name).exact for name in strategies) and set(precisions or ()) <= {"float32"}:
        return {}
    steps = number_field(MeasureConfig, "accuracy_steps", "Accuracy steps", step=128)
    return {"accuracy_steps": steps}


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


def _run_panel(form: GraphsForm, options: dict[str, Any], method: dict[str, int]) -> None:
    try:
        graphs = form.choices()
        for name, value in options.items():
            if value == []:
                raise InputError(f"Choose at least one {_ONE_OF.get(name, name)}.")
        configs = expand_runs(options)
        for config in (config for config in configs if config.on_snapshots):
            check_lengths(config.window, config.stride)
            for choice in graphs:
                if isinstance(graph := choice.read(), EventGraph | SnapshotSequence):
                    check_snapshots(choice.name, graph, config)
    except InputError as error:
        refuse_run(error)
        return

    runs = pluralise(len(configs) * len(graphs), "run")
    if run_button(f"**{runs} to measure.**"):
        job_id, reading = new_id(), flags(form.reading)
        options = {**options, "strategy": list(map(job_argument, options["strategy"]))}
        settings = flags({**options, **method, "out": profile_path(job_id), "json": True})
        compare = ["compare", *(graph.source for graph in graphs), *reading, *settings]
        request = Request(
            kind="compare",
            title=f"{runs} of {listed(options['model'])} on {listed(graph.name for graph in graphs)}",
            commands=[*(graph.make for graph in graphs if graph.make), compare],
            graphs=[[graph.source, *reading] for graph in graphs],
        )
        launch(job_id, request)
