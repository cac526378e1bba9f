"""The sidebar: what to compare, and Run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from engine.analysis.compare.headline import headlines
from engine.analysis.graph.preview import check_snapshots
from engine.analysis.workloads import listed
from engine.config import PRECISIONS, MeasureConfig, RunConfig, applies
from engine.errors import DgnnError, InputError
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.windows import check_lengths
from engine.instrument import machine
from engine.models.specs import EVENT_MODELS
from engine.profile.profile import Profile
from engine.strategies.grid import DEFAULT_LISTS, DEFAULT_STEPS, expand_runs
from engine.strategies.named import AUTO, named_strategy
from engine.util.options import flags
from engine.util.words import pluralise
from workbench.compare.models import chosen_models, model_options, pick_models
from workbench.compare.settings import ONE_VALUE, Settings, read_settings, setting_field
from workbench.compare.strategies import pick_strategies
from workbench.graph_picker import GraphsForm, pick_graphs
from workbench.jobs.capacity import WORKERS
from workbench.jobs.job import Request, new_id
from workbench.store.library import Entry, profile_path
from workbench.store.own_strategies import job_argument
from workbench.widgets import place
from workbench.widgets.fields import carry_over, check_numbers, device_field, field_of, narrowing_pills
from workbench.widgets.job_status import launch, refuse_run, run_button

DEPTHS = sorted({0, 1, 2, 4, 8, 16, *DEFAULT_LISTS["depth"]})

_ONE_OF = {"kernels": "kind of kernel", "workers": "count of workers"}


_WITHOUT_A_CONTROL = (
    *("chunks", "backend", "timeout", "seed", "threads", "learning_rate"),
    *("dropout", "dim", "heads", "neighbours", "layers", "time_scale", "decay_time", "pair_lag", "counters"),
    *("own_history", "budget"),
)


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    opened = place.open_result(Profile)
    settings = read_settings(opened)
    top = st.container(key="run-panel", gap="xsmall")
    # The page asks for more Repeats after a noisy result, and the field must then be in sight.
    noisy = opened is not None and opened.origin != "recorded" and _is_noisy(opened)
    graphs = pick_graphs(any(model in EVENT_MODELS for model in chosen_models(settings)), opened)
    # The models decide which strategies are offered, but the depths must be in view without scrolling.
    strategies_place, repeats_place = st.container(), st.container() if noisy else None
    models = pick_models(settings, graphs.sequences())
    with strategies_place:
        options = {"model": models, **_strategies(settings, models)}
    options |= model_options(settings, models, graphs)
    options |= _workers(settings, models)
    options |= _hardware(settings, max(options.get("workers") or [1]))
    options |= _method(settings, options["device"], repeats_place)
    if not all(named_strategy(name).exact for name in options["strategy"]) or (
        set(options["precision"] or ()) - {"float32"}
    ):
        options["accuracy_steps"] = setting_field(settings, "accuracy_steps", "Accuracy steps", step=128)
    given = {name: value for name, value in options.items() if value is not None}
    carried = carry_over(settings.asked, [*_WITHOUT_A_CONTROL, *_compared(settings, options)], models)
    with top:
        _run_panel(graphs, given | carried)


def _strategies(settings: Settings, models: list[str]) -> dict[str, Any]:
    chosen = pick_strategies(settings, models)
    pipelined = any(named_strategy(name).uses_depth for name in chosen)
    unused = "auto picks its own depth." if AUTO.name in chosen else "No chosen strategy works ahead."
    reason = None if pipelined else unused
    label = "Depths (steps ahead; 0 is none)"
    return {
        "strategy": chosen,
        "depth": _several(settings, "depth", label, DEPTHS, DEFAULT_LISTS["depth"], reason),
    }


def _workers(settings: Settings, models: list[str]) -> dict[str, Any]:
    """Nothing for one worker, so that the command stays short."""
    only_snapshots = bool(models) and not any(applies("workers", model) for model in models)
    no_workers = "A snapshot model trains on one worker." if only_snapshots else None
    with st.container(gap="xxsmall"):
        counts = _several(settings, "workers", "Workers", WORKERS, [1], no_workers)
        most, cores = max(counts or [1]), machine.usable_cores()
        if most > cores:
            st.caption(
                f":orange[{most} workers would share {pluralise(cores, 'core')}, which slows them all.]"
            )
    one_owner = "One worker owns every node." if most == 1 else None
    ways = field_of(RunConfig, "partition").metadata["choices"]
    partitions = _several(settings, "partition", "Partition", ways, [RunConfig.partition], one_owner)
    return {} if counts == [1] else {"workers": counts, "partition": partitions}


def _hardware(settings: Settings, workers: int) -> dict[str, Any]:
    device = device_field(settings.one("device", "cuda"))
    on_cpu = device == "cpu"
    placements = ["auto", "device", *["host"] * (not on_cpu), "disk"]
    no_tensor_cores = "Lower precisions need a GPU." if on_cpu else None
    shared_gpu = not on_cpu and workers > max(1, len(machine.gpu_names()))
    no_replay = "Workers that share a GPU cannot replay, so no run does." if shared_gpu else None
    no_replay = "CUDA graphs need a GPU." if on_cpu else no_replay
    several = partial(_several, settings)
    # Where both of a pair are chosen, the first is the baseline.
    options = {
        "device": device,
        "placement": several("placement", "Placement", placements, ["auto"], None),
        "kernels": several("kernels", "Kernels", ["reference", "fused"], ["fused"], None),
        "precision": several("precision", "Precision", PRECISIONS, ["float32"], no_tensor_cores),
        "replay": several("replay", "Replay", ["off", "on"], ["off" if no_replay else "on"], no_replay),
    }
    # Left to itself, one worker would replay, and the comparison would change two things at once.
    return options | ({"replay": "off"} if shared_gpu else {})


def _is_noisy(entry: Entry[Profile]) -> bool:
    with suppress(DgnnError):  # the page says why it cannot be read
        return any(answer.noisy for answer in headlines(entry.load().runs))
    return False


def _method(settings: Settings, device: str, repeats_place: DeltaGenerator | None) -> dict[str, Any]:
    left, right = st.columns(2, gap="xsmall")
    with left:
        steps = setting_field(settings, "steps", "Steps", placeholder=str(DEFAULT_STEPS[device]), help=None)
    with repeats_place or right:
        repeats = setting_field(settings, "repeats", "Repeats", placeholder="as needed", help=None)
    st.caption("Each repeat times the same steps, from the middle of the graph. More give a surer answer.")
    return {"steps": steps, "repeats": repeats}


def _several(
    settings: Settings, name: str, label: str, values: Sequence[Any], default: list[Any], reason: str | None
) -> list[Any] | None:
    """Values to compare; or `None`, with the control disabled, where there is a `reason` against it."""
    description = field_of(RunConfig, name).metadata["help"].partition(" auto is on")[0]
    hint = f"{description} Choose several to compare them."
    with st.container(gap="xxsmall"):
        if reason is not None:  # it shows the default, and not a choice that would be ignored
            off = {"disabled": True, "key": f"{name}-disabled", "help": hint}
            st.pills(label, values, selection_mode="multi", default=default, **off)  # type: ignore[call-overload]
            st.caption(reason)
            return None
        asked = settings.asked.get(name, default)
        if isinstance(values[0], int):
            values = sorted({*values, *asked})
        return narrowing_pills(label, name, values, [v for v in asked if v in values] or default, help=hint)


def _compared(settings: Settings, options: dict[str, Any]) -> list[str]:
    """The fields that take one value, and were left empty since the result compared several."""
    return [
        name for name in ONE_VALUE if options.get(name, 0) is None and len(settings.asked.get(name, ())) > 1
    ]


def _run_panel(form: GraphsForm, options: dict[str, Any]) -> None:
    try:
        check_numbers(RunConfig, options)
        check_numbers(MeasureConfig, options)
        MeasureConfig.of(method := MeasureConfig.take(options))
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
    if run_button(f"**{runs} to measure** as a new result, with the settings below."):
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
