"""`dgnn inspect`."""

from typing import TYPE_CHECKING, Any

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import print_json, results, warn
from engine.graphs.options import ReadOptions

if TYPE_CHECKING:
    from engine.graphs.events import EventGraph
    from engine.graphs.static import StaticGraph

Description = tuple[dict[str, Any], dict[str, str]]
"""The facts of one kind of graph: as JSON, and as labelled lines."""


@with_options("reading", ReadOptions, "Reading")
def command(graph: GraphArgument, reading: dict[str, Any], json: JsonFlag = False) -> None:
    """Say how a graph was read."""
    from engine.graphs.load import load_graph
    from engine.graphs.static import StaticGraph

    loaded = load_graph(graph, **reading)
    facts, lines = _describe_static(loaded) if isinstance(loaded, StaticGraph) else _describe_events(loaded)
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


def _describe_static(graph: "StaticGraph") -> Description:
    graphs = 1 if graph.graph_of_node is None else int(graph.graph_of_node.max()) + 1
    classes = None if graph.labels is None else len(set(graph.labels.tolist()))
    facts = {
        "kind": "static",
        "edges": graph.edges,
        "edge_features": 0,
        "symmetric": graph.symmetric,
        "graphs": graphs,
        "classes": classes,
    }
    return facts, {
        "Edges": f"{graph.edges:,}" + " (each both ways)" * graph.symmetric,
        "Kind": "static" if graphs == 1 else f"static, a batch of {graphs:,} graphs",
        "Features": f"{graph.node_features.shape[1]:,} a node",
        "Labels": "none" if classes is None else f"{classes:,} classes of node",
    }
