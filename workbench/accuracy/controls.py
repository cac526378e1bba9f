"""The sidebar: a graph, what to put in the table, and Run."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from engine.analysis.graph.preview import check_snapshots
from engine.analysis.workloads import listed
from engine.config import NAMED_NEGATIVES, PRECISIONS, RunConfig, applies, is_own_model
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.windows import check_lengths
from engine.models.specs import EVENT_MODELS, MODELS, SNAPSHOT_MODELS
from engine.profile.evaluation_profile import EvaluationProfile
from engine.strategies.grid import WITH_COMMAS, expand_evaluation
from engine.strategies.named import STRATEGIES, refusal
from engine.strategies.own import is_own
from engine.util.options import flags, split_list
from engine.util.words import pluralise
from workbench.accuracy.labels import LABELS
from workbench.compare.settings import Settings, read_settings
from workbench.graph_picker import GraphsForm, pick_graphs
from workbench.graph_picker.wording import with_fields
from workbench.jobs.job import Request, new_id
from workbench.store.library import Entry, models_beside, profile_path
from workbench.widgets import place, url
from workbench.widgets.fields import carry_over, device_field, field_of, narrowing_pills
from workbench.widgets.job_status import launch, refuse_run, run_button

_FIRST_TIME = Settings({"model": list(EVENT_MODELS[:2]), "seed": [0, 1, 2]})
_SWITCHES = ("pair_history", "convolve_state")
_COUNTS = ("20", "100")
# Those that are typed, two to a row, with what an empty field means.
_TYPED = {
    **{"seed": "0", "batch_size": str(RunConfig.batch_size), "window": "default", "stride": "default"},
    **{"snapshots": str(RunConfig.snapshots), "horizon": str(RunConfig.horizon)},
    **{"epochs": "default", "patience": "none", "learning_rate": "default", "withhold": "0"},
}


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    opened = place.open_result(EvaluationProfile)
    settings = _read_settings(opened)
    chosen = url.get_all("model") or settings.asked.get("model", [RunConfig.model])
    form = pick_graphs(any(model in EVENT_MODELS for model in chosen), opened, several=False)
    models = _pick_models(settings, bool(form.sequences()))
    options: dict[str, Any] = {"model": models}
    unused = form.unused_options()

    def wanted(name: str) -> bool:
        return any(applies(name, model) for model in models or chosen) and name not in unused

    for name in filter(wanted, _SWITCHES):
        ways = {False: "without", True: "with"}
        options[name] = _several(settings, name, list(ways), format_func=ways.get)
    typed = [name for name in _TYPED if wanted(name)]
    texts = _text_fields(settings, typed[:4])
    if wanted("eval_negatives"):
        options["eval_negatives"] = _pick_negatives(settings)
    options["strategy"] = _pick_strategies(settings, [model for model in models if not MODELS[model].state])
    texts |= _text_fields(settings, typed[4:]) | _text_fields(settings, ["split"] * wanted("split"))
    options["device"] = device_field(settings.one("device", "cuda"))
    if options["device"] != "cpu":
        options["precision"] = _several(settings, "precision", PRECISIONS)
    others = [name for name in RunConfig.names() if name not in (*LABELS, "model_options")]
    if True not in options.get("pair_history", ()):
        others.remove("pair_lag")
    options |= carry_over(settings.asked, others, models)
    with top:
        _run_panel(form, options, texts)


def _read_settings(entry: Entry[Any] | None) -> Settings:
    with suppress(InputError):  # the page says why it cannot be opened
        if entry is not None:
            configs = entry.load().asked.configs
            ways = {name: list({getattr(config, name) for config in configs}) for name in _SWITCHES}
            return Settings(read_settings(entry).asked | ways)
    return _FIRST_TIME


def _several(settings: Settings, name: str, offered: Sequence[Any], **keywords: Any) -> list[Any]:
    keywords.setdefault("help", f"{field_of(RunConfig, name).metadata['help']} Each choice gets its rows.")
    default = [value for value in settings.asked.get(name, ()) if value in offered]
    return narrowing_pills(LABELS[name], name, offered, default or [getattr(RunConfig, name)], **keywords)


def _pick_models(settings: Settings, is_sequence: bool) -> list[str]:
    hint = (
        f"{listed(EVENT_MODELS)} learn from timed events, and {listed(SNAPSHOT_MODELS)} from snapshots. The "
        "two kinds are scored on different links, so a table has only one kind."
    )
    with st.container(gap="xxsmall"):
        offered = SNAPSHOT_MODELS if is_sequence else (*EVENT_MODELS, *SNAPSHOT_MODELS)
        models = _several(settings, "model", offered, help=hint)
        if is_sequence:
            st.caption("Only snapshot models fit this graph.")
        if any(map(is_own_model, settings.asked.get("model", ()))):
            st.caption("This result's own model is code, which only its command can run again.")
    return models


def _pick_strategies(settings: Settings, stateless: list[str]) -> list[str]:
    offered = [name for name, strategy in STRATEGIES.items() if not refusal(strategy, bool(stateless))]
    with st.container(gap="xxsmall"):
        chosen = _several(
            settings,
            "strategy",
            sorted(offered, key=lambda name: not STRATEGIES[name].exact),
            format_func=lambda name: name + " (inexact)" * (not STRATEGIES[name].exact),
            help="A strategy orders the stages of a step. Exact ones all train the same model, and differ "
            "only in speed. Add an inexact one to see what it costs.",
        )
        if stateless:
            st.caption(f"The others need node memory, and there is none in {listed(stateless)}.")
        if any(map(is_own, settings.asked.get("strategy", ()))):
            st.caption("This result's own strategy is a file, which only its command can run again.")
    return chosen


def _pick_negatives(settings: Settings) -> str:
    """No file is on offer, since neither a URL nor a profile may name a path."""
    asked = settings.one("eval_negatives", RunConfig.eval_negatives) or RunConfig.eval_negatives
    words = {name: f"One {name} (AP)" for name in NAMED_NEGATIVES} | {"all": "All destinations (MRR)"}
    words |= {count: f"{count} destinations (MRR)" for count in (*_COUNTS, asked) if count.isdecimal()}
    with st.container(gap="xxsmall"):
        chosen = st.selectbox(
            LABELS["eval_negatives"],
            words,
            format_func=words.__getitem__,
            help="What each true link of validation and test is scored against. Historical and inductive "
            "negatives are pairs that did occur earlier, so they are harder than random ones.",
            **url.one_of("eval_negatives", words, asked if asked in words else RunConfig.eval_negatives),
        )
        if asked not in words:
            st.caption("This result's negatives are a file, which only its command can use again.")
    return chosen


def _text_fields(settings: Settings, names: list[str]) -> dict[str, str]:
    texts = {}
    has_patience = settings.asked.get("patience") if url.get("patience") is None else url.get("patience")
    empty = _TYPED | {"epochs": str(RunConfig(patience=1 if has_patience else None).epochs)}
    for pair in (names[at : at + 2] for at in range(0, len(names), 2)):
        for column, name in zip(st.columns(len(pair), gap="xsmall"), pair, strict=True):
            several = " Separate several with commas." * LABELS[name].endswith("s")
            texts[name] = column.text_input(
                LABELS[name],
                placeholder=empty.get(name, "0.7, 0.15, 0.15"),
                help=with_fields(field_of(RunConfig, name).metadata["help"], LABELS) + several,
                **url.text(name, ", ".join(str(value).strip() for value in settings.asked.get(name, ()))),
            )
    return texts


def _run_panel(form: GraphsForm, options: dict[str, Any], texts: dict[str, str]) -> None:
    try:
        (graph,) = form.choices()
        for name, value in options.items():
            if value == []:
                raise InputError(f"Choose at least one under “{LABELS[name]}”.")
        for name, text in texts.items():
            if values := split_list(field_of(RunConfig, name), text):
                options[name] = ",".join(values) if name in WITH_COMMAS else values
        usual = {name: (getattr(RunConfig, name), [getattr(RunConfig, name)]) for name in options}
        options = {name: value for name, value in options.items() if value not in usual[name]}
        configs = expand_evaluation(options)
        for config in (config for config in configs if config.on_snapshots):
            check_lengths(config.window, config.stride)
            if isinstance(whole := graph.read(), EventGraph | SnapshotSequence):
                check_snapshots(graph.name, whole, config)
    except InputError as error:
        refuse_run(InputError(with_fields(str(error), LABELS)))
        return

    seeds, runs = len({config.seed for config in configs}), pluralise(len(configs), "run")
    shape = f"{pluralise(len(configs) // seeds, 'row')} of {pluralise(seeds, 'seed')}"
    if run_button(f"**{runs} to train** as a new result: {shape}."):
        job_id, reading = new_id(), flags(form.reading)
        out = profile_path(job_id)
        models = models_beside(out) if graph.is_sequence else None  # for the Forecast tab
        settings = flags({**options, "out": out, "save_models": models, "json": True})
        request = Request(
            kind="evaluate",
            title=f"an evaluation of {listed(dict.fromkeys(each.model for each in configs))} on {graph.name}",
            commands=[*filter(None, [graph.make]), ["evaluate", graph.source, *reading, *settings]],
            graphs=[[graph.source, *reading]],
        )
        launch(job_id, request)
