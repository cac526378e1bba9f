"""Picks graphs: samples, one generated at a chosen size, or the user's own file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from engine.config import flags
from engine.errors import InputError
from engine.files import home
from engine.graphs.options import KINDS, GenerateOptions, ReadOptions
from engine.graphs.samples import samples
from workbench.fields import field_of, number_field
from workbench.markup import escape

GENERATED, OWN_FILE = "generated graph", "your own file"
_BYTES_PER_EVENT = 20  # enough to estimate a run's length without reading the file


@dataclass(frozen=True)
class GraphChoice:
    name: str
    source: str
    """What `dgnn` takes as GRAPH."""
    events: int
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

    def _choice(self, name: str) -> GraphChoice:
        if name == GENERATED:
            file = home("graphs") / f"{self.kind}-{self.events}.csv"
            make = ["generate", self.kind, *flags({"events": self.events, "out": file})]
            return GraphChoice(file.stem, str(file), self.events, None if file.is_file() else make)
        if name == OWN_FILE:
            file = existing_file(self.path)
            events = self.reading["rows"] or file.stat().st_size // _BYTES_PER_EVENT + 1
            return GraphChoice(file.name, str(file), events)
        return GraphChoice(name, name, samples()[name].events)


def pick_graphs() -> GraphsForm:
    known = samples()
    names = st.multiselect(
        "Graphs",
        [*known, GENERATED, OWN_FILE],
        default=next(iter(known)),
        key="graphs",
        select_all=False,
        help="Each graph gets a baseline of its own.",
    )
    for sample in (known[name] for name in names if name in known):
        size = f"{sample.events:,} events, {sample.nodes:,} nodes"
        st.caption(f"**{sample.name}**: {escape(sample.description)}. {size}.")

    kind, events, path = KINDS[0], 0, ""
    reading: dict[str, Any] = {}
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
            help="An event list on this machine, plain or gzipped: each row has two nodes and a time.",
        )
    if OWN_FILE in names or GENERATED in names:
        reading = _reading_options()
    return GraphsForm(names, kind, events, path, reading)


def reading_text(name: str, label: str, example: str) -> str | None:
    description = field_of(ReadOptions, name).metadata["help"]
    return st.text_input(label, key=name, placeholder=example, help=description).strip() or None


def bipartite_field() -> bool | None:
    """Unticked leaves it to the reader."""
    description = field_of(ReadOptions, "bipartite").metadata["help"]
    return st.checkbox("Bipartite", key="bipartite", help=description) or None


def _reading_options() -> dict[str, Any]:
    with st.expander("Reading options"):
        st.caption("These apply to every chosen graph.")
        return {
            "columns": reading_text("columns", "Columns", "src=user,dst=item,time=ts"),
            "features": reading_text("features", "Feature columns", "amount,rating"),
            "rows": number_field(ReadOptions, "rows", "Rows", placeholder="all"),
            "random_edge_features": number_field(
                ReadOptions, "random_edge_features", "Random edge features", placeholder="none"
            ),
            "bipartite": bipartite_field(),
        }


def existing_file(text: str, or_folder: bool = False) -> Path:
    if not text.strip():
        raise InputError("Give the path to your file.")
    # Unlike `Path`'s, these calls do not raise on an unknown user or an impossible name.
    file = os.path.abspath(os.path.expanduser(text.strip()))  # noqa: PTH100, PTH111
    if not (os.path.isfile(file) or (or_folder and os.path.isdir(file))):  # noqa: PTH112, PTH113
        raise InputError(f"There is no file at {file}.")
    return Path(file)
