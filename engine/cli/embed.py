"""`dgnn embed`"""

from typing import TYPE_CHECKING, Any

from engine.cli.asking import (
    AllNew,
    Checkpoint,
    LaterGraph,
    Out,
    OwnModel,
    Standalone,
    Time,
    answer,
    with_model_options,
)
from engine.cli.options import JsonFlag
from engine.graphs.input_files import input_files
from engine.util.files import output_path
from engine.util.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from engine.training.checkpoint.trained_model import TrainedModel


@with_model_options
def command(
    checkpoint: Checkpoint,
    out: Out,
    running: dict[str, Any],
    reading: dict[str, Any],
    graph: LaterGraph = None,
    time: Time = None,
    model: OwnModel = None,
    standalone: Standalone = False,
    all_new: AllNew = False,
    json: JsonFlag = False,
) -> None:
    """Write each node's embedding, after the last event."""
    out = output_path(out, input_files([graph] if graph else [], reading, model))

    def ask(trained: "TrainedModel", progress: Progress) -> "pd.DataFrame":
        return (
            trained.embeddings(
                graph,
                time=time,
                progress=progress,
                standalone=standalone,
                all_new=all_new,
                **running,
                **reading,
            )
            .add_prefix("z")
            .reset_index()
        )

    answer(ask, "embeddings", checkpoint=checkpoint, model=model, out=out, json=json)
