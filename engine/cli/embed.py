"""`dgnn embed`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.cli.asking import Checkpoint, Out, OwnModel, Standalone, answer, with_model_options
from engine.cli.options import GraphArgument, JsonFlag
from engine.graphs.input_files import input_files
from engine.util.files import output_path
from engine.util.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from engine.training.checkpoint.trained_model import TrainedModel

Time = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="A number or a date; by default, just after the graph ends."),
]


@with_model_options
def command(
    graph: GraphArgument,
    checkpoint: Checkpoint,
    out: Out,
    running: dict[str, Any],
    reading: dict[str, Any],
    time: Time = None,
    model: OwnModel = None,
    standalone: Standalone = False,
    json: JsonFlag = False,
) -> None:
    """Write each node's embedding, after all the graph's events."""
    out = output_path(out, input_files([graph], reading, model))

    def ask(trained: "TrainedModel", progress: Progress) -> "pd.DataFrame":
        progress(0, "Replaying the graph")
        return (
            trained.embeddings(graph, time=time, standalone=standalone, **running, **reading)
            .add_prefix("z")
            .reset_index()
        )

    answer(ask, "embeddings", checkpoint=checkpoint, model=model, out=out, json=json)
