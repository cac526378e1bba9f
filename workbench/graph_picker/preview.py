"""How a job will read the user's file, told in the sidebar before Run is pressed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.graphs.load import Graph, load_graph
from engine.graphs.questions import AmbiguityError
from workbench.graph_picker.chosen import FEATURE_FILES, OWN_FILE, file_of, reading_of
from workbench.graph_picker.on_disk import OnDisk, on_disk
from workbench.graph_picker.questions import ask, can_ask
from workbench.graph_picker.wording import in_short, with_fields
from workbench.widgets.markup import escape

WHOLE_BYTES, FIRST_ROWS = 4 << 20, 20_000
"""Of a longer file only these rows are read, since the page waits for them."""

_ANSWER_THERE = "Answer under “Preview and choose”."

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

    def check(self, file: Path) -> None:
        if self.error and self.is_refused:
            raise InputError(in_short(self.error, file, _ANSWER_THERE))


def preview_file(file: Path, reading: dict[str, Any], load: Load) -> FilePreview:
    found, quick = on_disk(file, reading), reading
    if found.size > WHOLE_BYTES:
        if not found.is_table:  # a matrix or a JSON file can be read only whole
            return FilePreview(whole=False)
        quick = {option: value for option, value in reading.items() if option not in FEATURE_FILES}
        quick["rows"] = min(reading.get("rows", FIRST_ROWS), FIRST_ROWS)
    return _read(str(file), quick, found, quick == reading, load.__name__, load)


@st.cache_resource(show_spinner=False)
def read_sample(name: str) -> Graph:
    return load_graph(name)


def show_preview(load: Load, with_features: bool) -> None:
    try:
        file = file_of(OWN_FILE)
    except InputError:
        return  # said beside Run
    seen = preview_file(file, reading_of(OWN_FILE, with_features), load)
    _remarks(seen, file, _ANSWER_THERE, with_error=not seen.is_refused)
    offered = can_ask(OWN_FILE, file, seen.error)
    if offered and st.button("Preview and choose", key="choose", icon=":material/table:"):
        _dialog(file, load, with_features)


@st.dialog("How your file is read", width="large", on_dismiss="rerun")
def _dialog(file: Path, load: Load, with_features: bool) -> None:
    seen = preview_file(file, reading_of(OWN_FILE, with_features), load)
    with st.container():
        _remarks(seen, file, "Choose below.", with_error=True)
    ask(OWN_FILE, file, seen.error, with_features)
    if st.button("Done", key="done", type="primary"):
        st.rerun()


def _remarks(seen: FilePreview, file: Path, how_to_answer: str, with_error: bool) -> None:
    part = "" if seen.whole else "**Going by its first rows.** "
    if seen.error and with_error:
        st.warning(part + escape(in_short(seen.error, file, how_to_answer)))
    elif seen.graph:
        notes, warnings = (
            [
                escape(with_fields(remark))
                for remark in remarks
                if seen.whole or not remark.startswith("Only the first")
            ]
            for remarks in (seen.graph.notes, seen.graph.warnings)
        )
        st.caption(part + " ".join([*notes, *(f":orange[{warning}]" for warning in warnings)]))
    elif not seen.error:
        st.caption("It is too large to read here. The Graphs page says how it is read.")


@st.cache_resource(max_entries=4, ttl="1h", show_spinner=False)
def _read(
    path: str, reading: dict[str, Any], found: OnDisk, whole: bool, loader: str, _load: Load
) -> FilePreview:
    try:
        return FilePreview(whole, _load(path, **reading))
    except InputError as error:
        error.__cause__ = error.__context__ = None  # their frames hold what was read
        return FilePreview(whole, error=error.with_traceback(None))
