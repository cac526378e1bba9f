"""Picks graphs: samples, one generated at a chosen size, or the user's own file."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from engine.analysis.outline import Outline, file_outline, guessed_outline, is_json, sample_outline
from engine.config import flags
from engine.errors import InputError
from engine.files import home
from engine.graphs.options import KINDS, GenerateOptions, ReadOptions
from engine.graphs.samples import samples
from engine.graphs.signals import snapshot_samples
from workbench.fields import field_of, number_field
from workbench.markup import escape

GENERATED, OWN_FILE = "generated graph", "your own file"


@dataclass(frozen=True)
class GraphChoice:
    name: str
    source: str
    """What `dgnn` takes as GRAPH."""
    outline: Outline
    make: list[str] | None = None
    """The `dgnn` command that must first make it."""


@dataclass(frozen=True)
class GraphsForm:
    """What the widgets hold. It is checked only after all are drawn, so that an error hides none."""

    names: list[str]
    kind: str
    events: int
    path: str
    reading: dict[str, Any]

    def choices(self) -> list[GraphChoice]:
        if not self.names:
            raise InputError("Choose at least one graph.")
        ReadOptions.of(self.reading)
        return [self._choice(name) for name in self.names]

    def sequences(self) -> list[str]:
        """The names of those that are snapshots already, as far as the widgets tell."""
        found = []
        for name in self.names:
            with suppress(InputError):
                if (choice := self._choice(name)).outline.is_sequence:
                    found.append(choice.name)
        return found

    def _choice(self, name: str) -> GraphChoice:
        if name == GENERATED:
            file = home("graphs") / f"{self.kind}-{self.events}.csv"
            make = ["generate", self.kind, *flags({"events": self.events, "out": file})]
            return GraphChoice(
                file.stem, str(file), guessed_outline(self.events), None if file.is_file() else make
            )
        if name == OWN_FILE:
            file = existing_file(self.path)
            # Features change neither a graph's kind nor its size, and they are chosen after this is known.
            reading = {option: self.reading.get(option) for option in ("columns", "rows", "bipartite")}
            return GraphChoice(file.name, str(file), file_outline(file, reading))
        return GraphChoice(name, name, sample_outline(name))


def pick_graphs(reads_edge_features: bool) -> GraphsForm:
    """`reads_edge_features` says whether any chosen model does."""
    known, with_signals = samples(), snapshot_samples()
    names = st.multiselect(
        "Graphs",
        [*known, *with_signals, GENERATED, OWN_FILE],
        default=next(iter(known)),
        key="graphs",
        select_all=False,
        help="Each graph gets a baseline of its own.",
    )
    for sample in (known[name] for name in names if name in known):
        size = f"{sample.events:,} events, {sample.nodes:,} nodes"
        st.caption(f"**{sample.name}**: {escape(sample.description)}. {size}.")
    for sequence in (with_signals[name] for name in names if name in with_signals):
        size = f"{sequence.snapshots:,} snapshots, {sequence.nodes:,} nodes"
        st.caption(f"**{sequence.name}**: {escape(sequence.description)}. {size}.")

    kind, events, path = KINDS[0], 0, ""
    if GENERATED in names:
        left, right = st.columns([3, 2], gap="xsmall")
        kind = left.selectbox("Kind", KINDS, key="kind")
        with right:
            events = number_field(GenerateOptions, "events", "Events", value=200_000, step=50_000)
    if OWN_FILE in names:
        path = st.text_input(
            "Path to your file",
            key="path",
            placeholder="~/data/events.csv",
            help="A file on this machine, plain or gzipped: rows of two nodes and a time or a snapshot, "
            "or PyTorch Geometric Temporal's JSON.",
        )
    form = GraphsForm(names, kind, events, path, {})
    if OWN_FILE in names or GENERATED in names:
        with st.expander("Reading options"):
            _read_options(form, reads_edge_features)
    return form


def reading_text(name: str, label: str, example: str) -> str | None:
    description = field_of(ReadOptions, name).metadata["help"]
    return st.text_input(label, key=name, placeholder=example, help=description).strip() or None


def bipartite_field() -> bool | None:
    """Unticked leaves it to the reader."""
    description = field_of(ReadOptions, "bipartite").metadata["help"]
    return st.checkbox("Bipartite", key="bipartite", help=description) or None


def _read_options(form: GraphsForm, reads_edge_features: bool) -> None:
    """Fills in the form's `reading`."""
    if is_json(Path(form.path.strip())) or snapshot_samples().keys() & set(form.names):
        st.caption("These would apply to every chosen graph, and JSON files and signal samples take none.")
        return
    st.caption("These apply to every chosen graph.")
    form.reading.update(
        columns=reading_text("columns", "Columns", "src=user,dst=item,time=ts"),
        rows=number_field(ReadOptions, "rows", "Rows", placeholder="all"),
        bipartite=bipartite_field(),
    )
    if not reads_edge_features or form.sequences():
        st.caption("Snapshot models read no edge features.")
        return
    form.reading.update(
        features=reading_text("features", "Feature columns", "amount,rating"),
        random_edge_features=number_field(
            ReadOptions, "random_edge_features", "Random edge features", placeholder="none"
        ),
    )


def existing_file(text: str, or_folder: bool = False) -> Path:
    if not text.strip():
        raise InputError("Give the path to your file.")
    # Unlike `Path`'s, these calls do not raise on an unknown user or an impossible name.
    file = os.path.abspath(os.path.expanduser(text.strip()))  # noqa: PTH100, PTH111
    if not (os.path.isfile(file) or (or_folder and os.path.isdir(file))):  # noqa: PTH112, PTH113
        raise InputError(f"There is no file at {file}.")
    return Path(file)
