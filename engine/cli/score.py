"""`dgnn score`"""

from typing import Any

from engine.cli.asking import AllNew, Checkpoint, Out, OwnModel, Standalone, answer, with_model_options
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
    model: OwnModel = None,
    standalone: Standalone = False,
    all_new: AllNew = False,
    json: JsonFlag = False,
) -> None:
    """Write each event's score, from what came before it. The checkpoint stays as it is."""
    out = output_path(out, input_files([graph], reading, model))
    answer(
        lambda trained, progress: trained.score(
            graph, progress=progress, standalone=standalone, all_new=all_new, **running, **reading
        ),
        "scores",
        checkpoint=checkpoint,
        model=model,
        out=out,
        json=json,
    )
