"""Finds the graph of a measured run again, for the sidebar and for a job that repeats or varies it."""

from contextlib import suppress
from pathlib import Path

from engine.analysis.compare.repeat import source_position
from engine.errors import InputError, SetupError
from engine.graphs.datasets.catalogue import PublicGraph, public_graph
from engine.graphs.datasets.samples import Sample, samples
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import Profile
from engine.profile.run import GraphInfo, Run
from workbench.store.library import Entry
from workbench.store.readings import Reading, parse_reading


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
    if name := _recognise(graph):
        return [_require_download(public) if (public := public_graph(name)) else name]
    raise SetupError(f"The graph {graph.name} is not at hand. Run a comparison on its file here first.")


def measured_graphs(entry: Entry) -> list[tuple[str, Reading | None]]:
    """Each of a result's graphs as `dgnn` takes it, and how it was read; or just its name, and `None`.

    Paths come only from our own jobs. A profile's command may be anyone's.
    """
    if request := entry.request:
        given = request.graphs or [command[1:] for command in request.commands if command[0] == "kernels"]
        if given:
            return [(source, parse_reading(arguments)) for source, *arguments in given]
    known: dict[str, str | None] = {}
    with suppress(InputError):  # the page says why it cannot be opened
        profile = entry.load()
        if isinstance(profile, Profile):
            known = {run.graph.name: _recognise(run.graph) for run in profile.runs}
        elif isinstance(profile, EvaluationProfile):
            known = {profile.graph.name: _recognise(profile.graph)}
        elif isinstance(profile, KernelProfile):
            name = profile.graph.name
            match = static_samples().get(name) or samples().get(name) or public_graph(name)
            known = {name: name if match and match.nodes == profile.graph.nodes else None}
    return [(source, {}) if source else (name, None) for name, source in known.items()]


def _recognise(graph: GraphInfo) -> str | None:
    """The name of the sample or the public graph that it is."""
    if _is_sample(graph):
        return graph.name
    return public.name if (public := public_graph(graph.name)) and _fits(graph, public) else None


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
