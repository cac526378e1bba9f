"""`dgnn evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import keeping_finished, messages, print_json, results, warn
from engine.cli.starting import starting
from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.options import ReadOptions
from engine.strategies.grid import THE_QUESTION, expand_evaluation
from engine.util.files import partial_beside
from engine.util.options import unknown

if TYPE_CHECKING:
    from engine.profile.evaluation_profile import EvaluationProfile

_FORMATS = ("text", "csv", "latex")


@with_options("reading", ReadOptions, "Reading")
@with_options("options", RunConfig, "Runs", lists=True, single=THE_QUESTION, omit=["steps"])
def command(
    graph: GraphArgument,
    options: dict[str, Any],
    reading: dict[str, Any],
    out: Annotated[
        Path | None, typer.Option(metavar="P.dgnn", help="Where to save the profile, after each run.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from what --out holds.")] = False,
    save_models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep each run's weights in a folder under this one.")
    ] = None,
    format: Annotated[str, typer.Option(metavar="|".join(_FORMATS), help="How to print the table.")] = "text",
    json: JsonFlag = False,
    steps: Annotated[str | None, typer.Option(hidden=True)] = None,  # only to be refused with the remedy
) -> None:
    """Train every combination of the listed options to its end, and tabulate scores and times."""
    configs = expand_evaluation(options | ({"steps": steps} if steps else {}))  # before the wait for torch
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    if json and format != "text":
        raise InputError(f"--json and --format {format} would both print the table. Leave one out.")
    format = "json" if json else format

    def show_unfinished(profile: "EvaluationProfile", _: Path | None) -> None:
        _show(profile, format)
        if out and (saved := [path for path in (partial_beside(out), out) if path.exists()]):
            go_on = "To go on, give the same command with --resume."
            messages.print(f"The finished runs are in {saved[0]}. {go_on}", soft_wrap=True)

    # With no path, since an evaluation saves itself as it goes.
    with keeping_finished(show_unfinished, None), starting(configs) as progress:
        from engine.measure.evaluate import evaluate

        profile = evaluate(
            graph, out=out, resume=resume, save_models=save_models, progress=progress, **options, **reading
        )
    _show(profile, format)
    if out:
        messages.print(f"Saved {out}", soft_wrap=True)


def _show(profile: "EvaluationProfile", format: str) -> None:
    from engine.analysis.evaluation import findings, verdict
    from engine.profile.legible import legible
    from engine.report import evaluation_table as words

    profile = legible(profile)
    warn(profile.warnings)
    if format == "json":
        print_json(_as_json(profile))
    elif format == "text":
        results.print(_table(profile))
        results.print("\n".join(["".join(verdict(profile)), *findings(profile)]))
        results.print("\n".join(["", *words.table_notes(profile)]), style="dim")
    else:
        print((words.to_csv if format == "csv" else words.to_latex)(profile), end="")
        messages.print("\n".join(["".join(verdict(profile)), *findings(profile)]))


def _as_json(profile: "EvaluationProfile") -> dict[str, Any]:
    from engine.analysis.evaluation import baseline_rows, model_rows, verdict
    from engine.report.evaluation_table import row_record

    return {
        "rows": list(map(row_record, model_rows(profile))),
        "baselines": list(map(row_record, baseline_rows(profile))),
        "runs": [
            {
                "label": run.label,
                "seed": run.config.seed,
                **run.scores,
                "seconds_to_best": run.seconds_to_best,
            }
            | {"best_epoch": run.best_epoch, "seconds": run.seconds, "validation": run.validation}
            for run in profile.runs
        ],
        "metric": profile.metric,
        "validation_metric": profile.validation_metric,
        "verdict": "".join(verdict(profile)),
        "missing": profile.missing,
        "warnings": profile.warnings,
    }


def _table(profile: "EvaluationProfile") -> Table:
    from engine.report.evaluation_table import table_cells

    cells = table_cells(profile)
    figures = (Column(title.replace(" ", "\n", 1), justify="right", overflow="fold") for title in cells)
    table = Table(Column("Model", overflow="fold"), *figures, box=box.SIMPLE_HEAD, collapse_padding=True)
    for label, *row in cells.itertuples():
        table.add_row(label, *(cell.replace("± ", "±") for cell in row))  # a narrow cell breaks before it
    return table
