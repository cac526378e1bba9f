"""What the commands that ask a trained model have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engine.cli.options import Command, with_options
from engine.cli.output import print_json, progress_bar, results, warn
from engine.config import USE_OPTIONS, RunConfig
from engine.graphs.options import ReadOptions
from engine.util.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from engine.training.checkpoint.trained_model import TrainedModel

Checkpoint = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder that `dgnn train --checkpoint` wrote.")
]
Out = Annotated[Path, typer.Option(metavar="FILE", help="CSV; or Parquet, if it ends in .parquet.")]
OwnModel = Annotated[str | None, typer.Option(metavar="FILE.py:CLASS", help="The model, if it is your own.")]
Standalone = Annotated[
    bool,
    typer.Option(
        "--standalone", help="The graph has events of its own, and is replayed from an empty state."
    ),
]
AllNew = Annotated[
    bool, typer.Option("--all-new", help="Rows that equal the state's last events happened again.")
]
LaterGraph = Annotated[
    str | None,
    typer.Argument(
        metavar="[GRAPH]", help="Events to take first: those since the state, or the whole history."
    ),
]
Time = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="A number or a date; by default, just after the last event."),
]
_AS_TRAINED = dict.fromkeys(("batch_size", "placement", "kernels"), "as in training")


def with_model_options(command: Command) -> Command:
    others = [name for name in RunConfig.names() if name not in USE_OPTIONS]
    running = with_options("running", RunConfig, "Run", omit=others, defaults=_AS_TRAINED)
    return with_options("reading", ReadOptions, "Reading")(running(command))


def answer(
    ask: Callable[["TrainedModel", Progress], "pd.DataFrame"],
    what: str,
    *,
    checkpoint: Path,
    model: str | None,
    out: Path,
    json: bool,
) -> None:
    from engine.report.tables import check_table_path, write_table

    check_table_path(out)
    with progress_bar() as progress:
        from engine.training.checkpoint.trained_model import load_model

        table = ask(load_model(checkpoint, model), progress)
        progress(1, "Writing")
        write_table(table, out)
    warn(table.attrs["warnings"])
    if json:
        print_json(
            {
                "rows": len(table),
                "columns": list(table),
                "path": str(out),
                "warnings": table.attrs["warnings"],
            }
        )
    else:
        results.print(f"Wrote {len(table):,} {what} to {out}", soft_wrap=True)
