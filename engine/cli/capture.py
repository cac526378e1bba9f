"""`dgnn capture`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import messages, print_json, progress_bar, results
from engine.config import RunConfig
from engine.graphs.options import ReadOptions

_DEFAULTS = {"steps": "50", "replay": "off"}


@with_options("reading", ReadOptions, "Reading")
@with_options("run", RunConfig, "Run", omit=("epochs",), defaults=_DEFAULTS)
def command(
    graph: GraphArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .nsys-rep file to write.")],
    run: dict[str, Any],
    reading: dict[str, Any],
    json: JsonFlag = False,
) -> None:
    """Train for a few steps under Nsight Systems, with a range for each stage of each batch."""
    from engine.interop.capture import capture

    with progress_bar() as progress:
        made = capture(graph, out, progress=progress, **run, **reading)
    for note in made.notes:
        messages.print(f"Note: {note}", soft_wrap=True)
    if json:
        print_json({**vars(made), "path": str(made.path)})
    elif made.ranges is None:
        results.print(f"Wrote {made.path}", soft_wrap=True)
    else:
        kernels = f" and {made.kernels:,} kernels" if made.kernels else ""
        results.print(f"Wrote {made.path}, with {made.ranges:,} stage ranges{kernels}", soft_wrap=True)
