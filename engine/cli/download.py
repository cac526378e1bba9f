"""`dgnn download`."""

from typing import Annotated, Any

import typer
from rich.table import Column, Table

from engine.cli.options import JsonFlag
from engine.cli.output import print_json, progress_bar, results
from engine.graphs.datasets.catalogue import PublicGraph, public_graph, public_graphs
from engine.util.options import unknown

Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME]...", help="Public graphs. With none, they are listed.", show_default=False
    ),
]


def command(names: Names = None, json: JsonFlag = False) -> None:
    """Download public graphs ahead of a job, or list them."""
    graphs = [_named(name) for name in names or []]
    for graph in graphs:
        _fetch(graph)
        if not json:
            results.print(f"{graph.name} is at {graph.path()}", soft_wrap=True)
    if json:
        print_json({"graphs": [_facts(graph) for graph in graphs or public_graphs().values()]})
    elif not graphs:
        _list(list(public_graphs().values()))


def _named(name: str) -> PublicGraph:
    if (graph := public_graph(name)) is None:
        raise unknown("public graph", name, public_graphs())
    return graph


def _fetch(graph: PublicGraph) -> None:
    from engine.graphs.datasets.download import fetch_graph
    from engine.graphs.load import read_download

    with progress_bar() as progress:
        fetch_graph(graph, read_download, progress)


def _facts(graph: PublicGraph) -> dict[str, Any]:
    keys = ("name", "description", "credit", "url", "bytes", "nodes", "events", "edge_features")
    return {key: getattr(graph, key) for key in keys} | {
        "path": str(graph.path()),
        "cached": graph.is_cached(),
    }


def _list(graphs: list[PublicGraph]) -> None:
    numbers = [Column(title, justify="right") for title in ("Events", "Nodes", "Features", "Size")]
    table = Table("Name", *numbers, "Cached", box=None, pad_edge=False)
    credits: dict[str, list[str]] = {}
    for graph in graphs:
        counts = (f"{count:,}" for count in (graph.events, graph.nodes, graph.edge_features))
        table.add_row(graph.name, *counts, graph.size, "yes" if graph.is_cached() else "no")
        credits.setdefault(graph.credit, []).append(graph.name)
    results.print(table)
    lines = [f"{', '.join(names)}: {credit}" for credit, names in credits.items()]
    where = f"`dgnn download NAME` puts one in {graphs[0].path().parent}"
    results.print("\n".join(["", *lines, "", where]), soft_wrap=True)
