"""Reads a graph as a job would, so that its questions come before Run is pressed."""

import gc
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.load import Graph, load_graph
from engine.graphs.options import FILE_OPTIONS
from engine.graphs.questions import AmbiguityError
from workbench.graph_picker.on_disk import OnDisk, on_disk
from workbench.graph_picker.sources import Source
from workbench.store.readings import Reading

WHOLE_BYTES, FIRST_ROWS = 4 << 20, 20_000
"""Of a longer file only these rows are read, since the page waits for them."""

Load = Callable[..., Graph]


@dataclass(frozen=True)
class FilePreview:
    whole: bool
    """Whether all was read that the job will read. If not, later rows may settle a doubt or raise one."""
    graph: Graph | None = None
    error: InputError | None = None

    @property
    def is_refused(self) -> bool:
        """Whether the job is sure to fail. One later row can settle how dates or decimals are written."""
        if isinstance(self.error, AmbiguityError) and self.error.option not in ("date_order", "decimal"):
            return True
        return self.error is not None and self.whole


Look = Callable[[Source, Reading], FilePreview]


def preview_file(source: Source, reading: Reading, load: Load = load_graph) -> FilePreview:
    file = source.find_file()
    found, quick = on_disk(file, reading), reading
    if found.size > WHOLE_BYTES:
        if "signals" in reading or not found.is_table:  # these can be read only whole
            return FilePreview(whole=False)
        quick = {option: value for option, value in reading.items() if option not in FILE_OPTIONS}
        quick["rows"] = min(reading.get("rows", FIRST_ROWS), FIRST_ROWS)
    return _read_quickly(str(file), quick, found, quick == reading, load.__name__, load)


def read_whole(source: Source, reading: Reading) -> FilePreview:
    if source.origin == "sample":
        return read_sample(source.argument, reading)
    return _read_whole(source.argument, reading, on_disk(source.find_file(), reading))


@st.cache_resource(max_entries=16, show_spinner=False)
def read_sample(name: str, reading: Reading) -> FilePreview:
    return _read(load_graph, name, reading)


def release_graphs() -> None:
    """A parsed graph that this process maps could not be deleted."""
    _read_quickly.clear()
    _read_whole.clear()
    gc.collect()


@st.cache_resource(max_entries=8, ttl="1h", show_spinner=False)
def _read_quickly(
    path: str, reading: Reading, found: OnDisk, whole: bool, loader: str, _load: Load
) -> FilePreview:
    return _read(_load, path, reading, whole)


@st.cache_resource(max_entries=2, ttl="1h", show_spinner="Reading the file")  # each may take gigabytes
def _read_whole(argument: str, reading: Reading, found: OnDisk) -> FilePreview:
    return _read(load_graph, public_graph(argument) or argument, reading)  # a download is checked first


def _read(load: Load, source: object, reading: Reading, whole: bool = True) -> FilePreview:
    try:
        return FilePreview(whole, load(source, **reading))
    except InputError as error:
        error.__cause__ = error.__context__ = None  # their frames hold what was read
        return FilePreview(whole, error=error.with_traceback(None))
