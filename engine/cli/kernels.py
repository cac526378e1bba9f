"""`dgnn kernels`"""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from engine.cli.options import JsonFlag, with_options
from engine.cli.output import keeping_finished, print_json, progress_bar, results, saving, warn
from engine.graphs.input_files import input_files
from engine.graphs.options import ReadOptions
from engine.profile.kernel_config import DEFAULT_REPEATS, READING_OPTIONS, KernelConfig
from engine.strategies.schedules import SCHEDULES

if TYPE_CHECKING:
    from engine.profile.kernel_profile import KernelProfile

_PROFILE_KEYS = (
    *("chosen", "chosen_reason", "prepare_ms", "forward_bytes", "backward_bytes", "copy_bytes_per_second"),
    *("checked_targets", "checked_edges", "warnings"),
)
_SCHEDULE_KEYS = (
    *("name", "forward_ms", "train_ms", "error", "correct", "reason"),
    *("speedup", "peak_bytes", "bandwidth_share", "imbalance"),
)
_DEFAULTS = {"repeats": "{cpu} on a CPU, {cuda} on a GPU".format(**DEFAULT_REPEATS)}


@with_options("reading", ReadOptions, "Reading", omit=set(ReadOptions.names()) - set(READING_OPTIONS))
@with_options("options", KernelConfig, "Attention", defaults=_DEFAULTS)
def command(
    graph: Annotated[
        str, typer.Argument(metavar="GRAPH", help="A graph's file, or a sample such as hub-degrees.")
    ],
    options: dict[str, Any],
    reading: dict[str, Any],
    out: Annotated[Path | None, typer.Option(metavar="P.dgnn", help="Where to save the profile.")] = None,
    json: JsonFlag = False,
) -> None:
    """Check and time each schedule of graph attention, and say which one wins, and why."""
    KernelConfig.of(options)  # a mistake is reported before the wait for torch
    if out:
        from engine.profile.database import profile_path

        out = profile_path(out, input_files([graph], reading))
    with keeping_finished(partial(_show_and_save, json=json), out), progress_bar() as progress:
        from engine.measure.kernels import compare_kernels

        profile = compare_kernels(graph, progress=progress, **options, **reading)
    _show_and_save(profile, out, json)


def _show_and_save(profile: "KernelProfile", out: Path | None, json: bool) -> None:
    with saving(profile.save, out):
        warn(profile.warnings)
        if json:
            schedules = [_fields(run, _SCHEDULE_KEYS) for run in profile.schedules]
            print_json({**_fields(profile, _PROFILE_KEYS), "schedules": schedules})
        else:
            _print_table(profile)


def _fields(record: object, keys: tuple[str, ...]) -> dict[str, Any]:
    """JSON has no infinity, which is the error of a result that is not finite."""
    return {key: None if (value := getattr(record, key)) == math.inf else value for key in keys}


def _print_table(profile: "KernelProfile") -> None:
    from engine.report import schedule_table as words
    from engine.report.schedule_verdict import auto_note, schedule_verdict

    rows, graph = words.schedule_table(profile), profile.graph
    # A word a line, so that the table fits in 80 columns.
    columns = [Column(title.replace(" ", "\n"), justify="right") for title in rows[profile.chosen]]
    table = Table("Schedule", *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for name, cells in rows.items():
        table.add_row(name, *cells.values())
    sizes = f"{graph.nodes:,} nodes, {graph.edges:,} edges, at most {graph.max_degree:,} into one node"
    results.print(f"{graph.name}: {sizes}\n")
    results.print(table)
    results.print(f"\n{schedule_verdict(profile)}")
    results.print(f"{auto_note(profile)} {profile.chosen_reason}")
    for refusal in words.refusals(profile):
        results.print(refusal)
    if profile.prepare_ms is not None:
        results.print(f"Preparing the graph takes {profile.prepare_ms:,.1f} ms, once.")
    meanings = [f"{name}: {SCHEDULES[name]}" for name in rows]
    results.print("\n".join(["", *meanings, " ".join(words.table_notes(profile))]), style="dim")
