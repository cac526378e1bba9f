"""The graphs to train on, for the Compare page."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graph, public_graphs
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.load import Graph, load_graph
from engine.graphs.options import KINDS, GenerateOptions, ReadOptions
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph
from engine.util.files import home
from engine.util.options import flags
from workbench.graph_picker import public
from workbench.graph_picker.chosen import (
    FEATURE_FILES,
    GENERATED,
    OWN_FILE,
    file_of,
    own_path,
    reading_of,
)
from workbench.graph_picker.own_file import own_file_fields
from workbench.graph_picker.preview import preview_file, read_sample, show_preview
from workbench.graph_picker.reading import feature_fields, table_fields
from workbench.widgets.fields import number_field
from workbench.widgets.markup import escape


@dataclass(frozen=True)
class GraphChoice:
    name: str
    source: str
    """What `dgnn` takes as GRAPH."""
    is_sequence: bool = False
    """Whether it is made of snapshots already."""
    read: Callable[[], Graph | None] = lambda: None
    """Gives the graph itself, where that is quick."""
    make: list[str] | None = None
    """The `dgnn` command that must first make it."""


@dataclass(frozen=True)
class GraphsForm:
    """What the widgets hold. It is checked only after all are drawn, so that an error hides none."""

    names: list[str]
    kind: str
    events: int
    reading: dict[str, Any]

    def choices(self) -> list[GraphChoice]:
        if not self.names:
            raise InputError("Choose at least one graph.")
        ReadOptions.of(self.reading)
        for_one_graph = self.reading.keys() & {"columns", "features", "member", *FEATURE_FILES}
        if len(self.names) > 1 and (for_one_graph or (self.reading and _has_signals(self.names))):
            raise InputError(
                "Reading options apply to every graph, and these suit only one. Compare that graph alone."
            )
        if OWN_FILE in self.names:
            _check_own_file(self.reading)
        return [self._choice(name) for name in self.names]

    def sequences(self) -> list[str]:
        """The names of those that are snapshots already, as far as the widgets tell."""
        found = []
        for name in self.names:
            with suppress(InputError):
                if (choice := self._choice(name)).is_sequence:
                    found.append(choice.name)
        return found

    def _choice(self, name: str) -> GraphChoice:
        if name == GENERATED:
            file = home("graphs") / f"{self.kind}-{self.events}.csv"
            make = ["generate", self.kind, *flags({"events": self.events, "out": file})]
            return GraphChoice(file.stem, str(file), make=None if file.is_file() else make)
        if name == OWN_FILE:
            file = file_of(name)
            seen = preview_file(file, self.reading, load_graph)
            graph = seen.graph if seen.whole else None
            is_sequence = isinstance(seen.graph, SnapshotSequence) or (graph is None and _is_json(file))
            return GraphChoice(file.name, str(file), is_sequence, lambda: graph)
        if public_graph(name):
            file_of(name)  # Run never downloads
            return GraphChoice(name, name)
        return GraphChoice(name, name, name in snapshot_samples(), partial(read_sample, name))


def pick_graphs(reads_edge_features: bool) -> GraphsForm:
    """`reads_edge_features` says whether any chosen model does."""
    published, wanted = public_graphs(), public.named_in_url()
    offered = [OWN_FILE, *samples(), *snapshot_samples(), GENERATED, *published]
    names = st.multiselect(
        "Graphs",
        offered,
        default=wanted if wanted in offered else next(iter(samples())),
        format_func=public.label,
        key="graphs",
        select_all=False,
        help="Each graph gets a baseline of its own.",
    )
    _describe(names)
    kind, events = KINDS[0], 0
    if GENERATED in names:
        left, right = st.columns([3, 2], gap="xsmall")
        kind = left.selectbox("Kind", KINDS, key="kind")
        with right:
            events = number_field(GenerateOptions, "events", "Events", value=200_000, step=50_000)
    form = GraphsForm(names, kind, events, {})
    decided = None
    if OWN_FILE in names:
        own_file_fields()
        decided = st.container(gap="xsmall")
    if owner := next((name for name in (OWN_FILE, *published, GENERATED) if name in names), None):
        with st.expander("Reading options"):
            with_features = _read_options(form, owner, reads_edge_features)
        if decided is not None:
            with decided:
                show_preview(load_graph, with_features)
    return form


def _describe(names: list[str]) -> None:
    known, with_signals, published = samples(), snapshot_samples(), public_graphs()
    for sample in (known[name] for name in names if name in known):
        size = f"{sample.events:,} events, {sample.nodes:,} nodes"
        st.caption(f"**{sample.name}**: {escape(sample.description)}. {size}.")
    for sequence in (with_signals[name] for name in names if name in with_signals):
        size = f"{sequence.snapshots:,} snapshots, {sequence.nodes:,} nodes"
        st.caption(f"**{sequence.name}**: {escape(sequence.description)}. {size}.")
    for graph in (published[name] for name in names if name in published):
        st.caption(f"**{graph.name}**: {public.summary(graph)}")
        public.download_button(graph)


def _read_options(form: GraphsForm, owner: str, reads_edge_features: bool) -> bool:
    """Fills in the form's `reading` from that of the graph `owner`, and says whether it has features."""
    takes_none = owner == OWN_FILE and _is_json(Path(own_path()))
    if takes_none or _has_signals(form.names):
        st.caption("These would apply to every chosen graph, and JSON files and signal samples take none.")
        if not takes_none and owner != GENERATED:  # so that Run is refused, and no choice is ignored
            form.reading.update(reading_of(owner, with_features=False))
        return False
    st.caption("These apply to every chosen graph.")
    table_fields(owner)
    form.reading.update(reading_of(owner, with_features=False))
    if not reads_edge_features or form.sequences():
        st.caption("Snapshot models read no edge features.")
        return False
    feature_fields(owner)
    form.reading.update(reading_of(owner))
    return True


def _has_signals(names: list[str]) -> bool:
    return not snapshot_samples().keys().isdisjoint(names)


def _check_own_file(reading: dict[str, Any]) -> None:
    file = file_of(OWN_FILE)
    seen = preview_file(file, reading, load_graph)
    seen.check(file)
    if isinstance(seen.graph, StaticGraph):
        raise InputError(
            f"{file.name} has no times or snapshots to learn from. The Kernels page takes such a graph."
        )


def _is_json(path: Path) -> bool:
    return path.name.lower().endswith((".json", ".json.gz"))
