"""A result as files. Each is made when it is asked for."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from engine.errors import DgnnError
from engine.interop import nsight
from engine.profile.profile import AnyProfile
from engine.report.export import FORMATS, export, formats_of, why_empty
from engine.report.paper.names import figure_choices, figures_of
from workbench.store.library import Entry
from workbench.widgets import url
from workbench.widgets.markup import escape, file_stem

_ICON = ":material/download:"
_FIGURE_TITLES = {"test": "Test scores", "validation": "Validation curves"}


def downloads(entry: Entry, profile: AnyProfile) -> None:
    stem = file_stem(entry.name)
    with _row():
        _button("dgnn", f"{stem}.dgnn", entry.path.read_bytes)
        st.caption("The profile file: the whole result, which anyone can upload on their Runs page")
    for name, format in (formats := formats_of(profile)).items():
        if format.write is None:
            continue
        with _row():
            reason = why_empty(profile, name)
            if name == "nsys-rep" and reason is None:
                _report(profile, stem)
            else:
                _button(name, stem + format.suffix, partial(export_bytes, profile, name), reason)
                st.caption(escape(reason or format.description))
    if "svg" in formats:
        _figures(entry, profile)
    if "nvtxt" in formats and nsight.find_import_nvtxt() is None and why_empty(profile, "nvtxt") is None:
        st.caption("Where Nsight Systems is installed, run this beside the nvtxt file to get a report:")
        st.code(nsight.conversion_command(stem + FORMATS["nvtxt"].suffix), language=None, wrap_lines=True)


def export_bytes(profile: AnyProfile, format: str, figure: str | None = None) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return export(
            profile, Path(folder) / f"profile{formats_of(profile)[format].suffix}", format, figure
        ).read_bytes()


def _figures(entry: Entry, profile: AnyProfile) -> None:
    choices = figure_choices(profile)
    with _row():
        buttons = st.container(horizontal=True, width="content", wrap=False)
        figure = st.selectbox(
            "Figure",
            choices,
            format_func=lambda name: f"{_FIGURE_TITLES.get(name, name.capitalize())}, for a paper",
            label_visibility="collapsed",
            width=250,
            **url.one_of("figure", choices, next(iter(figures_of(profile)), choices[0])),
        )
        if reason := why_empty(profile, "svg", figure):
            st.caption(escape(reason))
        with buttons:
            for name in ("svg", "pdf"):
                data = partial(export_bytes, profile, name, figure)
                _button(name, f"{file_stem(entry.name, figure)}.{name}", data, reason)


def _row() -> st.delta_generator.DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", wrap=False)


def _button(name: str, file_name: str, data: bytes | Callable[[], bytes], reason: str | None = None) -> None:
    key, disabled = f"download-{name}", reason is not None
    st.download_button(
        name, data, file_name, key=key, on_click="ignore", icon=_ICON, width=130, disabled=disabled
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
