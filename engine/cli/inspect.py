"""`dgnn inspect`."""

from typing import Any

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import print_json, results, warn
from engine.graphs.options import ReadOptions


@with_options("reading", ReadOptions, "Reading")
def command(graph: GraphArgument, reading: dict[str, Any], json: JsonFlag = False) -> None:
    """Say how a graph was read."""
    from engine.graphs.load import load_graph
    from engine.graphs.split import split_points

    loaded = load_graph(graph, **reading)
    training, validation = split_points(loaded.times)
    split = {"training": training, "validation": validation - training, "test": loaded.events - validation}
    facts = {
        "name": loaded.name,
        "kind": "events",
        "nodes": loaded.nodes,
        "edges": loaded.events,
        "edge_features": loaded.edge_features.shape[1],
        "node_features": loaded.node_features.shape[1],
        "bipartite": loaded.bipartite,
        "first_time": loaded.times[0].item(),
        "last_time": loaded.times[-1].item(),
        "split": split,
        "fingerprint": loaded.fingerprint,
        "notes": list(loaded.notes),
        "warnings": list(loaded.warnings),
    }
    if json:
        print_json(facts)
    else:
        lines = {
            "Graph": loaded.name,
            "Nodes": f"{loaded.nodes:,}" + " (bipartite)" * loaded.bipartite,
            "Events": f"{loaded.events:,}",
            "Split": ", ".join(f"{count:,} {part}" for part, count in split.items()),
            "Times": f"{facts['first_time']} to {facts['last_time']}",
            "Features": f"{facts['edge_features']} an event, {facts['node_features']} a node",
            "Fingerprint": loaded.fingerprint,
        }
        shown = [f"{label:<13}{value}" for label, value in lines.items()]
        results.print("\n".join([*shown, "", *loaded.notes]), soft_wrap=True)
    warn(loaded.warnings)
