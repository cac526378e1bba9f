"""The profile as files. Each is made when it is asked for."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from engine.errors import DgnnError
from engine.interop import nsight
from engine.profile.profile import AnyProfile
from engine.report.export import FORMATS, export
from engine.report.paper.names import figures_of
from workbench.store.library import Entry
from workbench.widgets.markup import escape

_ICON = ":material/download:"


def downloads(entry: Entry, profile: AnyProfile) -> None:
    stem = entry.stem
    with _row():
        _button("dgnn", f"{stem}.dgnn", entry.path.read_bytes)
        st.caption("The profile itself: one SQLite file")
    for name, format in FORMATS.items():
        if format.write is None:
            continue
        with _row():
            if name == "nsys-rep":
                _report(profile, stem)
            else:
                _button(name, stem + format.suffix, partial(export_bytes, profile, name))
                st.caption(escape(format.description))
    _figures(profile, stem)
    if nsight.find_import_nvtxt() is None:
        st.caption("Where Nsight Systems is installed, this turns the NVTXT file into a report:")
        st.code(nsight.conversion_command(stem + FORMATS["nvtxt"].suffix), language=None, wrap_lines=True)


def export_bytes(profile: AnyProfile, format: str, figure: str | None = None) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return export(profile, Path(folder) / f"profile{FORMATS[format].suffix}", format, figure).read_bytes()


def _figures(profile: AnyProfile, stem: str) -> None:
    if not (names := figures_of(profile)):
        return
    with _row():
        buttons = st.container(horizontal=True, width="content", wrap=False)
        figure = st.selectbox(
            "Figure",
            names,
            format_func=lambda name: f"{name.capitalize()}, for a paper",
            label_visibility="collapsed",
            key=f"paper-{stem}",
            width=220,
        )
        with buttons:
            for name in ("svg", "pdf"):
                _button(name, f"{stem}-{figure}.{name}", partial(export_bytes, profile, name, figure))


def _row() -> st.delta_generator.DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", wrap=False)


def _button(name: str, file_name: str, data: bytes | Callable[[], bytes]) -> None:
    st.download_button(
        name, data, file_name, key=f"download-{name}", on_click="ignore", icon=_ICON, width=130
    )


def _report(profile: AnyProfile, stem: str) -> None:
    """Two presses, not one: the converter can fail, and a download has no way to say why."""
    missing = nsight.find_import_nvtxt() is None
    place = st.empty()
    if not place.button("nsys-rep", key="convert", icon=":material/sync_alt:", disabled=missing, width=130):
        reason = nsight.not_found("ImportNvtxt", nsight.IMPORT_NVTXT_SETTING)
        st.caption(escape(reason) if missing else "Convert to a Nsight Systems report, then download it")
        return
    try:
        with st.spinner("Converting"):
            report = export_bytes(profile, "nsys-rep")
    except DgnnError as error:
        st.error(escape(str(error)))
        return
    with place:
        _button("nsys-rep", stem + FORMATS["nsys-rep"].suffix, report)
    st.caption("Converted. Press again to download it.")
