"""Writes a profile in a format that another tool opens."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from engine.errors import InputError
from engine.interop.nsys_rep import write_nsys_rep
from engine.interop.nvtxt import write_nvtxt
from engine.interop.perfetto import write_perfetto
from engine.interop.span_csv import write_csv
from engine.interop.timelines import why_no_spans
from engine.profile.database import is_profile
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.legible import legible
from engine.profile.profile import AnyProfile, load_profile
from engine.report.evaluation_table import to_csv, to_latex
from engine.report.paper.names import figure_name, figures_of, why_no_figure
from engine.util.files import output_path, replacing
from engine.util.options import unknown


class Format(NamedTuple):
    suffix: str
    description: str
    write: Callable[[Any, Path], object] | None
    """`None` for a format that holds one figure."""


def _write_html(profile: AnyProfile, path: Path) -> None:
    from engine.report.offline.write import write_html  # brings Plotly

    write_html(profile, path)


def _text(spell: Callable[[Any], str]) -> Callable[[Any, Path], object]:
    return lambda profile, path: path.write_text(spell(profile), encoding="utf-8")


FORMATS = {
    "nvtxt": Format(".nvtxt", "Text that one command turns into a Nsight Systems report", write_nvtxt),
    "nsys-rep": Format(".nsys-rep", "A Nsight Systems report; needs Nsight's ImportNvtxt", write_nsys_rep),
    "perfetto": Format(".json", "A trace for Perfetto or chrome://tracing", write_perfetto),
    "csv": Format(".csv", "A table with a row for each span", write_csv),
    "html": Format(".html", "A report to send to a colleague: one file that needs no network", _write_html),
    "svg": Format(".svg", "One figure, as wide as a paper's column, with text that can be edited", None),
    "pdf": Format(".pdf", "One figure, as wide as a paper's column, with its fonts embedded", None),
}
_OF_EVALUATIONS = {
    "latex": Format(".tex", "The table for a paper, with the best in bold; needs booktabs", _text(to_latex)),
    "csv": Format(".csv", "The table for a spreadsheet, with every score and deviation", _text(to_csv)),
    **{name: FORMATS[name] for name in ("html", "svg", "pdf")},
}
_ALL = FORMATS | _OF_EVALUATIONS


def formats_of(profile: AnyProfile) -> dict[str, Format]:
    """Those that suit its kind."""
    return _OF_EVALUATIONS if isinstance(profile, EvaluationProfile) else FORMATS


def export(
    profile: AnyProfile | str | os.PathLike[str],
    out: str | os.PathLike[str],
    format: str | None = None,
    figure: str | None = None,
) -> Path:
    """Write a profile, or the `.dgnn` file at a path, to `out`. The format defaults to that of its suffix.

    `figure` is what an SVG or PDF draws: "timeline", which is the default, "speedups" or "stages"; or,
    of an evaluation, "test", which is the default, or "validation".
    """
    path = output_path(out)
    if path.exists() and is_profile(path):
        raise InputError(f"Cannot write {path}: it is a profile, and would be lost. Give another name.")
    format = format_name(path, format)
    if _ALL[format].write is not None and figure is not None:
        raise InputError(
            f"--figure applies to svg and pdf, not to {format}. Leave it out, or change --format."
        )
    if not isinstance(profile, AnyProfile):
        profile = load_profile(profile)
    if format not in (suited := formats_of(profile)):
        raise InputError(
            f"This profile is of the kind {profile.kind!r}, which has no export as {format}. Give --format "
            f"one of: {', '.join(suited)}."
        )
    write = suited[format].write
    if reason := why_empty(profile, format, figure):
        others = ", ".join(figures_of(profile)) if write is None else ""
        raise InputError(f"{reason} {f'Give --figure one of: {others}.' if others else 'Use --format html.'}")
    if write is None:
        from engine.report.paper.write import write_figure  # brings matplotlib, which takes a second

        write = partial(write_figure, format=format, figure=figure_name(profile, figure))
    with replacing(path) as scratch:
        write(legible(profile), scratch)
    return path


def why_empty(profile: AnyProfile, format: str, figure: str | None = None) -> str | None:
    """Why the export would hold nothing, if so. A report always has something to say."""
    if isinstance(profile, EvaluationProfile):
        return None
    if FORMATS[format].write is None:
        reason = why_no_figure(profile, name := figure_name(profile, figure))
        return reason and f"There is no figure {name!r}: {reason}."
    reason = None if format == "html" else why_no_spans(profile)
    return reason and f"There is nothing to export: {reason}."


def format_name(out: Path, asked: str | None) -> str:
    """The format that was asked for, or else the one that the file's suffix implies."""
    if asked is not None:
        if asked not in _ALL:
            raise unknown("format", asked, _ALL)
        return asked
    for name, known in _ALL.items():
        if out.suffix.lower() == known.suffix:
            return name
    suffixes = ", ".join(known.suffix for known in _ALL.values())
    raise InputError(
        f"The name {out.name!r} implies no format. End it in one of {suffixes}, "
        f"or give --format: {', '.join(_ALL)}."
    )
