"""`dgnn compare`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from engine.cli.options import JsonFlag, with_options
from engine.cli.output import keeping_finished, print_json, results, saving, warn
from engine.cli.starting import starting
from engine.config import EVALUATION_OPTIONS, MeasureConfig, RunConfig
from engine.distributed.rank import is_main_rank
from engine.graphs.input_files import input_files
from engine.graphs.options import ReadOptions
from engine.strategies.grid import DEFAULT_LISTS, DEFAULT_STEPS, expand_runs

if TYPE_CHECKING:
    from engine.profile.profile import Profile
    from engine.profile.run import Run

_JSON_KEYS = (
    *("label", "strategy", "depth", "steps", "ms_per_step", "setup_seconds", "baseline"),
    *("speedup", "speedup_low", "speedup_high", "exact", "matches", "loss_gap", "ap", "ap_cost"),
)
_DEFAULTS = {name: ",".join(map(str, values)) for name, values in DEFAULT_LISTS.items()}
_DEFAULTS["steps"] = "{cpu} on a CPU, {cuda} on a GPU".format(**DEFAULT_STEPS)


@with_options("reading", ReadOptions, "Reading")
@with_options("method", MeasureConfig, "Measuring")
@with_options("options", RunConfig, "Runs", lists=True, omit=EVALUATION_OPTIONS, defaults=_DEFAULTS)
def command(
    graphs: Annotated[
        list[str], typer.Argument(metavar="GRAPH…", help="Files of events, or names of sample graphs.")
    ],
    options: dict[str, Any],
    method: dict[str, Any],
    reading: dict[str, Any],
    out: Annotated[Path | None, typer.Option(metavar="P.dgnn", help="Where to save the profile.")] = None,
    json: JsonFlag = False,
) -> None:
    """Time every combination of the listed options against the first."""
    configs = expand_runs(options)  # a mistake is reported before the wait for torch
    if out and is_main_rank():
        from engine.profile.database import profile_path

        out = profile_path(out, input_files(graphs, reading))
    with keeping_finished(partial(_show_and_save, json=json), out), starting(configs) as progress:
        from engine.measure.compare import compare

        profile = compare(graphs, progress=progress, **options, **method, **reading)
    if is_main_rank():
        _show_and_save(profile, out, json)


def _show_and_save(profile: "Profile", out: Path | None, json: bool) -> None:
    with saving(profile.save, out):
        warn(profile.warnings)
        if json:
            runs = [_as_json(run) for run in profile.runs]
            print_json({"runs": runs, "warnings": profile.warnings})
        else:
            results.print(_table(profile.runs))
            results.print("\n".join(_answers(profile.runs)))


def _as_json(run: "Run") -> dict[str, Any]:
    moved = ("bytes_moved", "row_bytes_sent", "padding_bytes", "gradient_bytes", "imbalance")
    sources = ((run, _JSON_KEYS), (run.config, ("model", "workers", "chunks")), (run.traffic, moved))
    fields = {key: getattr(source, key) for source, keys in sources for key in keys}
    return fields | dict.fromkeys(("speedup_low", "speedup_high")) if run.timed_once else fields


def _answers(runs: list["Run"]) -> list[str]:
    from engine.analysis.compare.accuracy import AP_NOTE
    from engine.analysis.compare.headline import headlines
    from engine.analysis.workloads import baseline_names

    answers = headlines(runs)
    groups = baseline_names([answer.baseline for answer in answers])
    lines = [
        f"For {group}: " * (len(answers) > 1) + f"{answer.sentence} {answer.ties}".strip()
        for group, answer in zip(groups, answers, strict=True)
    ]
    if len(runs) > len(answers):
        lines.append("The loss gap is the largest difference from the baseline's loss.")
    if any(run.definition.uses_depth for run in runs):
        lines.append("d is the depth: how many steps are prepared ahead.")
    return lines + [AP_NOTE] * any(not run.exact for run in runs)


def _table(runs: list["Run"]) -> Table:
    from engine.analysis.compare.accuracy import cost_words

    titles = ("ms a step", "Speedup", "95% interval", "Loss gap", "Same model")
    figures = (Column(title.replace(" ", "\n", 1), justify="right") for title in titles)
    table = Table(Column("Run", overflow="fold"), *figures, box=box.SIMPLE_HEAD, collapse_padding=True)
    for position, run in enumerate(runs):
        compared = ["baseline", "", "", ""]
        if run.baseline != position:
            differs = "NO" if run.exact and runs[run.baseline].exact else "no"
            compared = [
                f"{run.speedup:.2f}×\n{cost_words([run])}".strip(),
                "none: timed once" if run.timed_once else "{:.2f}–{:.2f}".format(*run.interval),
                "" if run.loss_gap is None else f"{run.loss_gap:.1e}",
                {True: "yes", False: differs, None: "not comparable"}[run.matches],
            ]
        table.add_row(run.label, f"{run.ms_per_step:.3f}", *compared)
    return table
