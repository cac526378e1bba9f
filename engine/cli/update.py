"""`dgnn update`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from engine.cli.asking import AllNew, Checkpoint, OwnModel, with_model_options
from engine.cli.options import GraphArgument, JsonFlag
from engine.cli.output import print_json, progress_bar, results, warn
from engine.graphs.input_files import input_files
from engine.util.files import output_path


@with_model_options
def command(
    graph: GraphArgument,
    checkpoint: Checkpoint,
    running: dict[str, Any],
    reading: dict[str, Any],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the events' scores.")] = None,
    model: OwnModel = None,
    all_new: AllNew = False,
    json: JsonFlag = False,
) -> None:
    """Advance a checkpoint's state by new events, and save it."""
    from engine.report.tables import check_table_path, write_table

    if out:
        check_table_path(out := output_path(out, input_files([graph], reading, model)))
    with progress_bar() as progress:
        from engine.training.checkpoint.trained_model import load_model

        trained = load_model(checkpoint, model)
        scores = trained.update(graph, progress=progress, all_new=all_new, **running, **reading)
        if out:  # first, since a day that has been saved cannot be scored again
            write_table(scores, out)
        trained.save(checkpoint, state=True)
    warn(warnings := scores.attrs["warnings"])
    if json:
        print_json({"events": len(scores), "path": out and str(out), "warnings": warnings})
    else:
        results.print(f"The state in {checkpoint} has taken {len(scores):,} events", soft_wrap=True)
