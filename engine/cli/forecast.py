"""`dgnn forecast`"""

from typing import Annotated, Any

import typer

from engine.cli.asking import Checkpoint, Out, answer, with_model_options
from engine.cli.options import GraphArgument, JsonFlag
from engine.graphs.input_files import input_files
from engine.util.files import output_path


@with_model_options
def command(
    graph: GraphArgument,
    checkpoint: Checkpoint,
    out: Out,
    running: dict[str, Any],
    reading: dict[str, Any],
    last: Annotated[
        int, typer.Option(metavar="N", help="Forecast from each of the last N periods, beside the truth.")
    ] = 0,
    json: JsonFlag = False,
) -> None:
    """Write each node's signals for the periods after the table's end."""
    out = output_path(out, input_files([graph], reading))
    answer(
        lambda trained, progress: trained.forecast(graph, last=last, **running, **reading),
        "forecasts",
        checkpoint=checkpoint,
        model=None,
        out=out,
        json=json,
    )
