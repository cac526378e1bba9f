"""`dgnn explain`"""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Column, Table

from engine.cli.options import JsonFlag
from engine.cli.output import print_json, results, warn
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.analysis.timeline.difference import Difference
    from engine.analysis.timeline.explain import Explanation
    from engine.profile.trace_profile import TraceProfile

_SMALL_SHARE = 0.01
_LISTED_RANGES = 20
_KEY = (
    "The critical path is the chain of work that sets a step's length; speeding up anything else gains "
    "nothing. A lane is a thread, with its own CUDA stream on a GPU, and compute is the one that runs the "
    'model. "full pipeline" is a lane that is as many steps ahead as the depth (d) allows.'
)


def command(
    profile: Annotated[
        Path, typer.Argument(metavar="PROFILE", help="A .dgnn file from `dgnn compare` or `dgnn import`.")
    ],
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="Only this run, by its label or its number.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Also show where each run gains or loses time against this one."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Say where each run's time went, what it waited for, and what to try."""
    from engine.analysis.find_run import find_run
    from engine.analysis.timeline.difference import step_difference
    from engine.analysis.timeline.explain import comparison, explain_run
    from engine.profile.profile import load_profile
    from engine.profile.trace_profile import TraceProfile

    opened = load_profile(profile)
    if isinstance(opened, TraceProfile):
        if run is not None or against is not None:
            raise InputError("This profile is a trace, which has no runs. Leave out --run and --against.")
        _summarise(opened, json)
        return
    compared = comparison(opened)
    chosen = compared.runs if run is None else [find_run(compared.runs, run)]
    reference = None if against is None else find_run(compared.runs, against)
    warn(compared.warnings)
    entries = []
    for each in chosen:
        explanation = explain_run(each, compared)
        difference = step_difference(reference, each) if reference and reference is not each else None
        entries.append(
            dataclasses.asdict(explanation) | ({"difference": difference.parts} if difference else {})
        )
        if not json:
            results.print(f"{compared.runs.index(each) + 1}. {each.label}", style="bold")
            _print(explanation, difference, each.config.on_snapshots)
    if json:
        print_json({"runs": entries})
    elif any(len(each.spans) for each in chosen):
        results.print(_KEY)


def _summarise(trace: "TraceProfile", json: bool) -> None:
    from engine.analysis.timeline.trace_summary import UNKNOWABLE, summarise

    summary = summarise(trace)
    verdict, ranges = " ".join([*summary.sentences, UNKNOWABLE]), summary.ranges
    if json:
        rows = ranges.astype(object).where(ranges.notna(), None).to_dict("records")
        print_json({"runs": [], "trace": {"wall_ms": summary.wall_ms, "verdict": verdict, "ranges": rows}})
        return
    table = _table("Range", "Calls", "Host ms", "Own ms", "GPU ms")
    for row in ranges.head(_LISTED_RANGES).itertuples():
        times = ("–" if math.isnan(ms) else f"{ms:,.3f}" for ms in (row.host_ms, row.own_ms, row.gpu_ms))
        table.add_row(row.range, f"{row.calls:,}", *times)
    results.print(verdict)
    results.print(table)
    if len(ranges) > _LISTED_RANGES:
        results.print(f"These are {_LISTED_RANGES} of {len(ranges):,} ranges. --json lists them all.")


def _print(explanation: "Explanation", difference: "Difference | None", on_snapshots: bool) -> None:
    from engine.analysis.timeline.phrases import cause_name, cause_words

    results.print(explanation.verdict)
    if wall := explanation.wall_ms:
        path = _table("Critical path", "ms a step", "Share")
        for cause, ms in [*explanation.critical_path.items(), ("whole step, as recorded", wall)]:
            path.add_row(
                cause_words(cause, on_snapshots), f"{ms / explanation.steps:.3f}", f"{ms / wall:.1%}"
            )
        lanes = _table("Lane", "Busy")
        lanes.add_column("Idle, and why", overflow="fold")
        for lane, idle in explanation.idle.items():
            named = {cause_name(cause): ms for cause, ms in idle.items()}
            lanes.add_row(lane, f"{explanation.busy[lane] / wall:.1%}", _idle_words(named, wall))
        results.print(path, lanes, sep="")
    if difference:
        results.print(difference.summary)
        table = _table("ms a step", "Other run", "This run", "Change")
        sides = (difference.a, difference.b, difference.parts)
        rows = {cause_name(cause): [side[cause] for side in sides] for cause in difference.a}
        for cause, (a, b, change) in (rows | {"whole step": [sum(side.values()) for side in sides]}).items():
            table.add_row(cause, f"{a:z.3f}", f"{b:z.3f}", f"{change:+z.3f}")
        results.print(table)


def _table(first: str, *figures: str) -> Table:
    columns = (Column(title, justify="right") for title in figures)
    return Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD)


def _idle_words(idle: dict[str, float], wall: float) -> str:
    shares = {cause: ms / wall for cause, ms in idle.items() if ms >= _SMALL_SHARE * wall}
    if len(shares) < len(idle):
        shares["other causes" if shares else "in all"] = sum(idle.values()) / wall - sum(shares.values())
    return ", ".join(f"{_percent(share)} {cause}" for cause, share in shares.items())


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
