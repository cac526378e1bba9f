"""Finds the graph of a measured run again, for a job that repeats or varies it."""

from pathlib import Path

from engine.analysis.compare.repeat import source_position
from engine.errors import SetupError
from engine.graphs.datasets.catalogue import PublicGraph, public_graph
from engine.graphs.datasets.samples import Sample, samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.profile.profile import Profile
from engine.profile.run import GraphInfo, Run
from workbench.store.library import Entry


def graph_arguments(entry: Entry, profile: Profile, run: Run) -> list[str]:
    """The run's graph and its reading options, as `dgnn` takes them, where it is at hand."""
    graph = run.graph
    graphs = entry.request.graphs if entry.request else []
    if (position := source_position(profile, run, [source for source, *_ in graphs])) is not None:
        source, *reading = graphs[position]
        if public := public_graph(source):
            return [_require_download(public), *reading]
        if source in samples() or source in snapshot_samples() or Path(source).exists():
            return [source, *reading]
        raise SetupError(f"The graph is not at hand: there is no longer a file at {source}.")
    if _is_sample(graph):
        return [graph.name]
    if (public := public_graph(graph.name)) and _fits(graph, public):
        return [_require_download(public)]
    raise SetupError(f"The graph {graph.name} is not at hand. Run a comparison on its file here first.")


def _require_download(public: PublicGraph) -> str:
    """Naming it to a job would download it, which only its own button may do."""
    if not public.is_cached():
        raise SetupError(f"The graph {public.name} is not at hand. Download it on the Graphs page first.")
    return public.name


def _is_sample(graph: GraphInfo) -> bool:
    """A user's file may bear a sample's name, and reading options may have changed a sample."""
    if sequence := snapshot_samples().get(graph.name):
        return (sequence.nodes, sequence.snapshots, sequence.edges) == (
            graph.nodes,
            graph.snapshots,
            graph.events,
        )
    sample = samples().get(graph.name)
    return sample is not None and _fits(graph, sample)


def _fits(graph: GraphInfo, known: Sample | PublicGraph) -> bool:
    if known.events != graph.events:
        return False
    return graph.snapshots is not None or known.edge_features == graph.edge_features  # snapshots have none
