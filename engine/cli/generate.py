"""`dgnn generate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from engine.cli.options import with_options
from engine.cli.output import progress_bar, results, warn
from engine.graphs.options import KINDS, GenerateOptions
from engine.util.files import output_path


@with_options("size", GenerateOptions, "Graph")
def command(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=f"One of {', '.join(KINDS)}.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write: .csv or .csv.gz.")],
    size: dict[str, Any],
) -> None:
    """Make a seeded graph of any size."""
    from engine.graphs.datasets.generate import generate_graph
    from engine.graphs.write import check_csv_path, write_csv

    out = output_path(out)
    check_csv_path(out)
    with progress_bar() as progress:
        progress(0, "Generating")
        graph = generate_graph(kind, **size)
        progress(0.5, "Writing")
        write_csv(graph, out)
    warn(graph.warnings)
    results.print(f"Wrote {graph.events:,} events between {graph.nodes:,} nodes to {out}", soft_wrap=True)
