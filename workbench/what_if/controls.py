"""The sidebar: the run to start from, and what to change in it."""

from typing import Any

import streamlit as st

from engine.analysis.simulate.changes import SPEED_LIMITS, Changes
from engine.analysis.simulate.links import LINKS
from engine.analysis.simulate.scenario import why_no_link, why_no_workers
from engine.errors import InputError, SetupError
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.strategies.named import AUTO, LOOKAHEAD
from engine.strategies.stage_words import stage_words
from engine.strategies.strategy import MEMORY_STAGES, STAGES
from workbench.store.graph_at_hand import graph_arguments
from workbench.store.library import Entry
from workbench.what_if.choices import Choice, choices
from workbench.what_if.question import Question
from workbench.widgets import url
from workbench.widgets.fields import check_numbers, field_of
from workbench.widgets.markup import escape

_CHOSEN, _BOXES = "what-if-chosen", "what-if-boxes"


def controls(entry: Entry[Profile], profile: Profile) -> tuple[Question, Choice]:
    run = _pick_run(profile)
    choice = _pick_strategy(profile, run)
    try:
        graph = tuple(graph_arguments(entry, profile, run))
    except SetupError:
        graph = ()
    depth = _number("depth", "Depth", max(run.depth, 1), _why_no_depth(choice))
    speed = _speeds(run, choice)
    workers = _number("workers", "Workers", run.config.workers, why_workers_stay(run, graph))
    no_link = why_no_link(run, workers or run.config.workers)
    link = _pick_link() if (workers or run.config.workers) > 1 and run.config.device != "cpu" else None
    bandwidth = _number("bandwidth", "Bandwidth (GB/s)", None, no_link and "", step=1.0, format="%g")
    latency = _number("latency", "Latency (µs)", None, no_link and "", step=10.0, format="%g")
    between = "between workers" if (workers or run.config.workers) > 1 else "from CPU to GPU"
    st.caption(
        no_link or f"Of the link {between}. Left empty, they {'follow Link' if link else 'stay as measured'}."
    )
    question = Question(
        run=profile.runs.index(run),
        strategy=choice.given,
        depth=depth,
        workers=None if workers == run.config.workers else workers,
        link=link,
        bandwidth=bandwidth,
        latency=latency,
        speed=speed,
        graph=graph,
    )
    return question, choice


def choose_strategy(key: str | None) -> None:
    """From the page's next drawing on. After a click on a link, a callback has the next page's URL."""
    st.session_state[_CHOSEN] = key


def check_fields(question: Question) -> None:
    """The fields take any number, so that none is dropped unseen."""
    check_numbers(Changes, question.changes)
    low, high = SPEED_LIMITS
    for stage, factor in question.speed:
        if not low <= factor <= high:
            raise InputError(f"“{_speed_label(stage)}” must be from {low} to {high:,}, not {factor:g}.")


def why_workers_stay(run: Run, graph: tuple[str, ...]) -> str | None:
    missing = (
        f"Predicting workers needs the graph {run.graph.name}, which is not on this machine. "
        "Run it on the Compare page first."
    )
    return why_no_workers(run) or (None if graph else missing)


def _pick_link() -> str | None:
    titles = {"usual": "As measured, or else PCIe", **{name: link.title for name, link in LINKS.items()}}
    link = st.selectbox(
        "Link",
        list(titles),
        format_func=titles.__getitem__,
        help=field_of(Changes, "link").metadata["help"],
        **url.one_of("link", titles, "usual"),
    )
    return link if link in LINKS else None


def _pick_run(profile: Profile) -> Run:
    """By default the plainest run that a pipeline can be predicted from."""
    runs = {run.label: run for run in profile.runs}
    plainest = min(profile.runs, key=lambda run: (not run.definition.dedup, run.definition.uses_depth))
    label = st.selectbox(
        "Start from",
        list(runs),
        help="The measured run that you imagine changing. The prediction rearranges its stages' times.",
        **url.one_of("from", runs, plainest.label),
    )
    return runs[label]


def _pick_strategy(profile: Profile, run: Run) -> Choice:
    offered = choices(profile, not run.config.spec.state)
    own = next((key for key, each in offered.items() if each.given == run.config.strategy), LOOKAHEAD.name)
    can_pipeline = any(each.definition.dedup for each in profile.runs)
    default = LOOKAHEAD.name if can_pipeline and not run.definition.uses_depth else own
    with st.container(gap="xxsmall"):
        key = st.selectbox(
            "Strategy",
            list(offered),
            format_func={key: each.title for key, each in offered.items()}.__getitem__,
            help="How the stages of a step are ordered. The Strategy tab draws it, and lets you edit it.",
            **_bind_strategy(offered, default),
        )
        if (strategy := offered[key].parsed) and strategy.summary and run.config.spec.state:
            st.caption(escape(strategy.summary))
    return offered[key]


def _bind_strategy(offered: dict[str, Choice], default: str) -> dict[str, Any]:
    """The editor's choice gets a new box, since a quick click would bring back the old box's value."""
    state = st.session_state
    if _CHOSEN in state:
        state[_BOXES] = state.get(_BOXES, 0) + 1
        url.put(strategy=state[_CHOSEN])
        del state[_CHOSEN]
    key = f"what-if-strategy-{state.get(_BOXES, 0)}"
    state[key] = state[url.one_of("strategy", offered, default)["key"]]
    remember = url.of_this_page(lambda: url.put(strategy=None if state[key] == default else state[key]))
    return {"key": key, "on_change": remember}


def _why_no_depth(choice: Choice) -> str | None:
    if choice.given == AUTO.name:
        return "auto picks its own depth."
    strategy = choice.parsed
    return f"{strategy.name} prepares no batch ahead." if strategy and not strategy.uses_depth else None


def _number(name: str, label: str, default: int | None, reason: str | None, **settings: Any) -> Any:
    """`None`, with the control disabled, where there is a `reason` against it."""
    spec = field_of(Changes, name).metadata
    settings |= {"help": spec["help"], "placeholder": "unchanged" if default is None else None}
    with st.container(gap="xxsmall"):
        if reason is not None:
            st.number_input(
                label, value=None, disabled=True, key=f"what-if-{name}-disabled", help=spec["help"]
            )
            if reason:
                st.caption(escape(reason))
            return None
        return st.number_input(label, **url.number(name, spec["kind"], default) | settings)


def _speeds(run: Run, choice: Choice) -> tuple[tuple[str, float], ...]:
    idle = set(run.config.spec.absent_stages)
    if not run.spans["stage"].isin(MEMORY_STAGES).any():
        idle |= set(MEMORY_STAGES)
    stages = [stage for stage in STAGES if stage in (choice.parsed or run.definition).lanes.keys() - idle]
    changed = st.multiselect(
        "Faster stages",
        stages,
        format_func=lambda stage: stage_words(stage).name,
        placeholder="Imagine one sped up",
        help="Imagine that you had sped up a part of the step, to see whether that would be worth the work.",
        **url.several_of("faster", stages, []),
    )
    factors = {
        stage: st.number_input(
            _speed_label(stage),
            format="%g",
            help=f"{stage_words(stage).meaning}. Below 1, it is slower.",
            **url.number(f"speed-{stage}", float, 2.0),
        )
        for stage in changed
    }
    return tuple((stage, factor) for stage, factor in factors.items() if factor != 1)


def _speed_label(stage: str) -> str:
    return f"{stage_words(stage).name}: times as fast"
