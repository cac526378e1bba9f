"""What the commands print about a trace."""

import dataclasses
import shlex
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from engine.analysis.trace.difference import TraceDifference, check_prediction, subtract_traces
from engine.analysis.trace.explain import TraceExplanation, explain_trace
from engine.analysis.trace.predict import TracePrediction
from engine.cli.output import make_table, print_json, results, warn
from engine.errors import InputError
from engine.profile.profile import load_profile
from engine.profile.trace_profile import TraceProfile
from engine.util.words import milliseconds

_LISTED = 8
_QUICKLY_EXPLAINED = 300_000  # spans, which take a few seconds
_FIGURES = (
    "bound",
    "steps",
    "ms_per_step",
    "profiled_ms_per_step",
    "critical_path",
    "idle",
    "lines",
    "notes",
    "obstacles",
)


def report_saved(trace: TraceProfile, out: Path, console: Console) -> None:
    if len(trace.spans) <= _QUICKLY_EXPLAINED:
        explanation = explain_trace(trace)
        console.print(_printable(explanation.verdict), style="bold", soft_wrap=True)
        for advice in explanation.advice[:1]:
            console.print(
                _printable(f"{advice.title} Predicted: {advice.speedup:.2f}× as fast."), soft_wrap=True
            )
    explain = shlex.join(["dgnn", "explain", str(out)])
    console.print(
        f"Wrote {out}, with {len(trace.spans):,} spans. For the whole story: {explain}", soft_wrap=True
    )


def report_explanation(trace: TraceProfile, against: str | None, json: bool) -> None:
    found = explain_trace(trace)
    difference = None if against is None else subtract_traces(_explain_other(against), found)
    warn(trace.warnings)
    if json:
        print_json({"runs": [], "trace": _as_json(found, difference)})
        return
    unit = "ms a step" if found.steps else "ms"
    results.print(_printable(found.verdict), style="bold", soft_wrap=True)
    for number, advice in enumerate(found.advice, start=1):
        pace = "" if advice.ms_per_step is None else f"{milliseconds(advice.ms_per_step)} a step, "
        gain = f"Predicted: {pace}{advice.speedup:.2f}× as fast (--change {shlex.quote(advice.change)})."
        results.print(_printable(f"\n{number}. {advice.title} {gain}"), soft_wrap=True)
        results.print(textwrap.indent(advice.code, "       "), style="dim", soft_wrap=True)
    if found.replayer is not None:
        total = found.replayer.ms
        shares = {
            "Critical path": found.critical_path,
            "GPU idle, for": found.idle,
            "Python, at": found.lines,
        }
        for title, parts in shares.items():
            _print_rows(
                (title, unit, "Share"), [(name, ms, f"{ms / total:.1%}") for name, ms in parts.items()]
            )
        _print_rows(("Operator", "Calls", f"Host, {unit}", "GPU"), found.operators.itertuples(index=False))
        _print_rows(("Kernel", "Calls", unit), found.kernels.itertuples(index=False))
    titles = ("GPU", "Span, ms", "Idle", "Compute", "Communication", "Overlap")
    _print_rows(titles, map(dataclasses.astuple, found.gpus))
    _print_rows(
        ("Range", "Calls", "Host ms", "Own ms", "GPU ms"), found.summary.ranges.itertuples(index=False)
    )
    if difference:
        results.print(_printable(difference.summary), style="bold", soft_wrap=True)
        for title, rows in (("Critical path", difference.causes), ("Operator", difference.operators)):
            _print_rows((title, "Before", "After", "Change"), rows.itertuples(index=False))
    for note in found.notes:
        results.print(_printable(note), soft_wrap=True)


def report_prediction(found: TracePrediction, against: str | None, json: bool) -> None:
    real, error = (None, None) if against is None else check_prediction(found, _explain_other(against))
    if json:
        figures = {
            key: getattr(found, key)
            for key in ("changes", "ms_per_step", "ms", "before_ms", "speedup", "assumptions")
        }
        print_json(
            {"predicted": True, **figures} | ({} if real is None else {"real_ms": real, "error": error})
        )
        return
    what, unit = " and ".join(found.changes) or "no change", " a step" * bool(found.steps)
    results.print(_printable(f"Predicted with {what}: {milliseconds(found.ms)}{unit}"), soft_wrap=True)
    results.print(f"That is {found.speedup:.2f}× the speed of the trace's {milliseconds(found.before_ms)}.")
    if real is not None and error is not None:
        miss = f"{abs(error):.1%} too {'fast' if error < 0 else 'slow'}"
        results.print(f"It really took {milliseconds(real)}, so the prediction was {miss}.")
    for assumption in found.assumptions:
        results.print(_printable(f"Assumed: {assumption}"), soft_wrap=True)


def _explain_other(path: str) -> TraceExplanation:
    if not isinstance(other := load_profile(path), TraceProfile):
        raise InputError(
            f"{path} is not a trace. --against takes another profile from `dgnn record` or `dgnn import`."
        )
    return explain_trace(other)


def _as_json(found: TraceExplanation, difference: TraceDifference | None) -> dict[str, Any]:
    described = {"wall_ms": found.summary.wall_ms, "verdict": found.verdict}
    described |= {key: getattr(found, key) for key in _FIGURES}
    described |= {key: list(map(dataclasses.asdict, getattr(found, key))) for key in ("gpus", "advice")}
    tables = {"ranges": found.summary.ranges, "operators": found.operators, "kernels": found.kernels}
    described |= {key: _list_records(rows) for key, rows in tables.items()}
    if difference is not None:
        fields = vars(difference).items()
        described["difference"] = {
            key: _list_records(value) if isinstance(value, pd.DataFrame) else value for key, value in fields
        }
    return described


def _list_records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def _print_rows(titles: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> None:
    table, every = make_table(*titles), list(rows)
    for name, *figures in every[:_LISTED]:
        cells = (_format(title, figure) for title, figure in zip(titles[1:], figures, strict=True))
        table.add_row(_printable(str(name)), *cells)
    if len(every) > _LISTED:
        table.add_row(f"and {len(every) - _LISTED:,} more, which --json lists", style="dim")
    if every:
        results.print(table)


def _format(title: str, figure: Any) -> str:
    if isinstance(figure, str):
        return figure
    return (
        "–"
        if pd.isna(figure)
        else f"{figure:,.0f}"
        if title == "Calls" and not 0 < figure < 1
        else f"{figure:z,.3f}"
    )


def _printable(text: str) -> str:
    """A name in a trace may hold a terminal's control characters."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
