"""`dgnn recommend`"""

from typing import Annotated, Any

import typer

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


@with_model_options
def command(
    checkpoint: Checkpoint,
    out: Out,
    running: dict[str, Any],
    reading: dict[str, Any],
    graph: LaterGraph = None,
    top: Annotated[int, typer.Option(metavar="K", help="Destinations for each source.")] = 10,
    source: Annotated[
        list[str] | None, typer.Option("--source", metavar="ID", help="Only this source. It may be repeated.")
    ] = None,
    exclude_seen: Annotated[
        bool, typer.Option("--exclude-seen", help="Leave out the destinations that a source has had.")
    ] = False,
    time: Time = None,
    model: OwnModel = None,
    standalone: Standalone = False,
    all_new: AllNew = False,
    json: JsonFlag = False,
) -> None:
    """Write each source's likeliest next destinations."""
    out = output_path(out, input_files([graph] if graph else [], reading, model))
    asked = {"top": top, "sources": source, "exclude_seen": exclude_seen, "time": time}
    options: dict[str, Any] = {**asked, "standalone": standalone, "all_new": all_new, **running, **reading}
    answer(
        lambda trained, progress: trained.recommend(graph, progress=progress, **options),
        "recommendations",
        checkpoint=checkpoint,
        model=model,
        out=out,
        json=json,
    )
