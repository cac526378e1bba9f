"""The graph picker of every page that has one. It starts on the open result's graphs."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from engine.analysis.workloads import listed
from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.load_static import load_static_graph
from engine.graphs.options import KINDS, GenerateOptions
from engine.graphs.questions import AmbiguityError
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.profile import Profile
from engine.util.words import pluralise
from workbench.graph_picker import public
from workbench.graph_picker.dialogs import LIST, close_dialog, open_dialog, show_dialog
from workbench.graph_picker.form import GraphsForm
from workbench.graph_picker.how_read import edit_reading, summarise
from workbench.graph_picker.preview import FilePreview, Look, preview_file, read_whole
from workbench.graph_picker.sources import GENERATED, Recipe, Source, find_measured, list_sources
from workbench.graph_picker.uploader import show_refusal
from workbench.graph_picker.wording import READING_BUTTON, describe_reading, with_fields
from workbench.graph_picker.your_graphs import (
    ADDED,
    GRAPH,
    UPLOAD_HELP,
    list_own_graphs,
    upload_button,
)
from workbench.store.library import Entry
from workbench.store.own_graphs import add_path
from workbench.store.readings import change_reading, has_reading, without_features
from workbench.widgets import url
from workbench.widgets.fields import number_field
from workbench.widgets.markup import escape


def pick_graphs(reads_edge_features: bool, opened: Entry | None, several: bool = True) -> GraphsForm:
    """Those to train on. `reads_edge_features` says whether any chosen model does."""
    known = {name: source for name, source in list_sources().items() if name not in static_samples()}
    with _picker_box():
        sources = _pick(known, opened, next(iter(samples())), several)
        # A label changes what is predicted, so a model that cannot learn it is refused, and not run without.
        form = GraphsForm(sources, reads_edge_features or any("label" in each.reading for each in sources))
        if form.sequences():
            form = replace(form, with_features=False)
        _show_details(sources, preview_file, form.with_features)
        if len(sources) > 1 and any(form.reading_of(source) != form.reading for source in sources):
            with suppress(InputError):  # said beside Run
                form.choices()
                st.caption(f"For every graph: {escape(' · '.join(describe_reading(form.reading)))}")
    return form


def pick_kernel_graph(opened: Entry | None) -> GraphsForm:
    """The one to time attention on, which needs no times."""
    with _picker_box():
        sources = _pick(list_sources(), opened, next(iter(static_samples())))
        _show_details(sources, partial(preview_file, load=load_static_graph), with_features=False)
    return GraphsForm(sources, with_features=False, load=load_static_graph)


def pick_graph_to_look_at(opened: Entry | None) -> Source:
    """For a sidebar that has room for the list of the user's graphs."""
    with _picker_box():
        sources = _pick(list_sources(), opened, next(iter(samples())), with_list_button=False)
        _show_details(sources, read_whole, with_features=True, on_graphs_page=True)
    with st.container(gap="xsmall"):
        st.markdown("**Your graphs**")
        list_own_graphs(_use, [source.id for source in sources])
    return sources[0]


def reading_button(source: Source, key: str, primary: bool = False) -> None:
    """It opens the dialog that says how a chosen graph is read."""

    def show() -> None:
        # Were it chosen only by default, a correction would swap it for the graph as it was measured.
        url.put(**{GRAPH: st.session_state[GRAPH]})
        open_dialog(source.id)

    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    st.button(READING_BUTTON, key=key, type=kind, icon=":material/table:", on_click=show)


def _picker_box() -> DeltaGenerator:
    return st.container(key="graph-picker", gap="xsmall")


def _pick(
    known: dict[str, Source],
    opened: Entry | None,
    fallback: str,
    several: bool = False,
    with_list_button: bool = True,
) -> list[Source]:
    measured = find_measured(opened, known, _read_features(opened))
    if not several:  # only a comparison makes a generated graph, but one that is made can be used anywhere
        del known[GENERATED]
    offered = {source.id: source for source in measured.sources if source.as_measured} | known
    offered |= {source.id: source for source in measured.sources}
    offered, default = _spell_as_in_url(offered, [source.id for source in measured.sources] or [fallback])
    labels = {name: source.label for name, source in offered.items()}
    if several:
        labels[GENERATED] = GENERATED  # its name follows the fields below
        bound = url.several_of(GRAPH, offered, default)
        hint = f"Each graph gets a baseline of its own. {_describe_chosen(offered)}\n\n{UPLOAD_HELP}"
        names = st.multiselect(
            "Graphs", offered, format_func=labels.__getitem__, select_all=False, help=hint, **bound
        )
    else:
        bound = url.one_of(GRAPH, offered, default[0])
        names = [st.selectbox("Graph", offered, format_func=labels.__getitem__, help=UPLOAD_HELP, **bound)]
    sources = [offered[name] for name in names]
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        upload_button(_use, next((source.saved_as for source in sources if source.origin == "own"), None))
        if with_list_button:
            st.button("Your graphs", key="your-graphs", on_click=open_dialog, args=[LIST], width="stretch")
            show_dialog(LIST, "Your graphs", partial(list_own_graphs, _use, names))
    show_refusal("graph")
    if measured.absent and not url.get_all(GRAPH):
        hint = "Run uses the graph above instead. Upload the open result's graph, or pick it if it is public."
        st.caption(f"Not on this machine: {escape(listed(measured.absent))}.", help=hint)
    elif not several and sources[0].origin == "sample":
        st.caption(escape(sources[0].about))
    return [
        _fill_recipe(source) if several and source.origin == "generated" else source for source in sources
    ]


def _read_features(opened: Entry | None) -> bool:
    with suppress(InputError):  # the page says why it cannot be opened
        if opened and isinstance(profile := opened.load(), Profile | EvaluationProfile):
            return not all(run.config.on_snapshots for run in profile.runs)
    return False


def _spell_as_in_url(offered: dict[str, Source], default: list[str]) -> tuple[dict[str, Source], list[str]]:
    """A link may give a public graph any name that `dgnn` takes."""
    spelt = {graph.name: text for text in url.get_all(GRAPH) if (graph := public_graph(text))}
    renamed = [replace(source, id=spelt.get(name, name)) for name, source in offered.items()]
    return {source.id: source for source in renamed}, [spelt.get(name, name) for name in default]


def _describe_chosen(offered: dict[str, Source]) -> str:
    chosen = (offered[name] for name in st.session_state[GRAPH])
    return "".join(f"\n\n**{each.name}**: {escape(each.about)}" for each in chosen if each.origin == "sample")


def _use(graph: str) -> None:
    close_dialog()
    url.put(**{GRAPH: graph})


def _fill_recipe(source: Source) -> Source:
    default = source.recipe or Recipe()
    left, right = st.columns([3, 2], gap="xsmall")
    kind = left.selectbox("Kind", KINDS, **url.one_of("kind", KINDS, default.kind))
    with right:
        events = number_field(GenerateOptions, "events", "Events", value=default.events, step=50_000)
    return source.generated_by(Recipe(kind, events))


def _show_details(
    sources: list[Source], look: Look, with_features: bool, on_graphs_page: bool = False
) -> None:
    """Of each graph but a plain sample: what it is, how it is read, and the way to change that.

    The Graphs page has the list of the user's graphs below this, and offers a download itself.
    """
    added, names = st.session_state.pop(ADDED, None), [source.id for source in sources]
    for source in sources:
        if source.origin == "sample" and not source.as_measured:
            continue
        title = f"**{escape(source.name)}**" * (len(sources) > 1)
        text = "  \n".join(filter(None, [title, escape(source.about), escape(summarise(source))]))
        if text and (source.as_measured or not (on_graphs_page and source.origin == "own")):
            st.caption(text)
        if source.as_measured:
            st.caption("It is read as it was for the open result.")
            click = partial(_read_as_saved, source, names)
            st.button("Use its current settings", key=f"saved-{source.id}", on_click=click)
            continue
        if (graph := source.public) and not on_graphs_page:
            public.download_button(graph)
        seen = FilePreview(whole=False)
        with suppress(InputError):  # said beside Run
            if source.origin == "own":
                seen = look(source, source.reading if with_features else without_features(source.reading))
        if seen.whole and seen.graph and seen.graph.warnings and not on_graphs_page:
            changes = [escape(with_fields(warning)) for warning in seen.graph.warnings]
            st.caption(f":orange[Reading made {pluralise(len(changes), 'change')}.]", help=" ".join(changes))
        has_question = isinstance(seen.error, AmbiguityError)
        if has_question and source.id == added:
            open_dialog(source.id)
        reading_button(source, f"reading-{source.id}", primary=has_question)
        edit = partial(edit_reading, source, look, with_features)
        show_dialog(source.id, f"How {escape(source.name)} is read", edit)


def _read_as_saved(source: Source, names: list[str]) -> None:
    """A graph of which nothing is saved takes the result's options."""
    if source.origin == "own":
        add_path(source.argument)
    if source.origin != "sample" and not has_reading(source.saved_as):
        change_reading(source.saved_as, source.reading)
    url.put(**{GRAPH: list(dict.fromkeys(source.saved_as if name == source.id else name for name in names))})
