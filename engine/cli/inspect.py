"""`dgnn inspect`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import print_json, results, warn
from engine.graphs.options import ReadOptions
from engine.util.words import pluralise

if TYPE_CHECKING:
    from engine.graphs.events import EventGraph
    from engine.graphs.snapshots import SnapshotSequence
    from engine.graphs.static import StaticGraph

Description = tuple[dict[str, Any], dict[str, str]]
"""The facts of one kind of graph: as JSON, and as labelled lines."""
WindowOption = Annotated[
    str | None, typer.Option(help="Cut events into snapshots this long: a count, or a duration such as 7d.")
]
StrideOption = Annotated[str | None, typer.Option(help="Cut events into snapshots this far apart.")]


@with_options("reading", ReadOptions, "Reading")
def command(
    graph: GraphArgument,
    reading: dict[str, Any],
    window: WindowOption = None,
    stride: StrideOption = None,
    json: JsonFlag = False,
) -> None:
    """Say how a graph was read, or how it would be cut into snapshots."""
    from engine.graphs.load import load_graph
    from engine.graphs.load_snapshots import as_snapshots
    from engine.graphs.windows import check_lengths

    check_lengths(window, stride)
    loaded = load_graph(graph, **reading)
    if window is not None or stride is not None:
        loaded = as_snapshots(loaded, window, stride)
    facts, lines = _describe(loaded)
    if json:
        print_json(
            {
                "name": loaded.name,
                "nodes": loaded.nodes,
                **facts,
                "node_features": loaded.node_features.shape[1],
                "bipartite": loaded.bipartite,
                "fingerprint": loaded.fingerprint,
                "notes": list(loaded.notes),
                "warnings": list(loaded.warnings),
            }
        )
    else:
        lines = {
            "Graph": loaded.name,
            "Nodes": f"{loaded.nodes:,}" + " (bipartite)" * loaded.bipartite,
            **lines,
            "Fingerprint": loaded.fingerprint,
        }
        shown = [f"{label:<13}{value}" for label, value in lines.items()]
        results.print("\n".join([*shown, "", *loaded.notes]), soft_wrap=True)
    warn(loaded.warnings)


def _describe(graph: "EventGraph | SnapshotSequence | StaticGraph") -> Description:
    from engine.graphs.events import EventGraph
    from engine.graphs.static import StaticGraph

    if isinstance(graph, EventGraph):
        return _describe_events(graph)
    return _describe_static(graph) if isinstance(graph, StaticGraph) else _describe_snapshots(graph)


def _describe_events(graph: "EventGraph") -> Description:
    from engine.graphs.split import split_points

    training, validation = split_points(graph.times)
    split = {"training": training, "validation": validation - training, "test": graph.events - validation}
    facts = {
        "kind": "events",
        "edges": graph.events,
        "edge_features": graph.edge_features.shape[1],
        "first_time": graph.times[0].item(),
        "last_time": graph.times[-1].item(),
        "split": split,
    }
    return facts, {
        "Events": f"{graph.events:,}",
        "Split": ", ".join(f"{count:,} {part}" for part, count in split.items()),
        "Times": f"{facts['first_time']} to {facts['last_time']}",
        "Features": f"{facts['edge_features']} an event, {graph.node_features.shape[1]} a node",
    }


def _describe_snapshots(graph: "SnapshotSequence") -> Description:
    sizes = sorted((graph.bounds[:, 1] - graph.bounds[:, 0]).tolist())
    least, median, most, empty = sizes[0], sizes[len(sizes) // 2], sizes[-1], sizes.count(0)
    channels = 0 if graph.signals is None else graph.signals.shape[2]
    weighted = graph.weights is not None
    facts = {
        "kind": "snapshots",
        "edges": graph.edges,
        "edge_features": 0,
        "snapshots": graph.snapshots,
        "signals": channels,
        "edges_per_snapshot": {"min": least, "median": median, "max": most},
        "empty_snapshots": empty,
        "symmetric": graph.symmetric,
        "weighted": weighted,
        "window": graph.window,
        "stride": graph.stride,
    }
    each = (
        f"{least:,} to {most:,} edges, median {median:,}"
        if least < most
        else f"{pluralise(most, 'edge')} each"
    )
    return facts, {
        "Edges": f"{graph.edges:,}" + " weighted" * weighted + " (each both ways)" * graph.symmetric,
        "Snapshots": f"{graph.snapshots:,}" + f", of which {empty:,} are empty" * bool(empty),
        **({"Cut": f"--window {graph.window} --stride {graph.stride}"} if graph.window else {}),
        "Sizes": each,
        "Signals": f"{channels} a node, to forecast" if channels else "none, so links are predicted",
        "Features": f"{graph.node_features.shape[1]:,} a node",
    }


def _describe_static(graph: "StaticGraph") -> Description:
    graphs = 1 if graph.graph_of_node is None else int(graph.graph_of_node.max()) + 1
    classes = None if graph.labels is None else len(set(graph.labels.tolist()))
    weighted = graph.weights is not None
    facts = {
        "kind": "static",
        "edges": graph.edges,
        "edge_features": 0,
        "symmetric": graph.symmetric,
        "weighted": weighted,
        "graphs": graphs,
        "classes": classes,
    }
    return facts, {
        "Edges": f"{graph.edges:,}" + " weighted" * weighted + " (each both ways)" * graph.symmetric,
        "Kind": "static" if graphs == 1 else f"static, a batch of {graphs:,} graphs",
        "Features": f"{graph.node_features.shape[1]:,} a node",
        "Labels": "none" if classes is None else f"{classes:,} classes of node",
    }
