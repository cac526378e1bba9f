"""A whole training step of a 3-layer GT and GAT, with our layers and with PyG's, in interleaved rounds."""

import argparse
import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import torch
import torch_geometric.nn
from torch import Tensor, nn
from torch.nn import functional

import engine.nn
from benchmarks.common import data_file, print_machine
from engine.analysis.compare.speedups import speedup, typical
from engine.graphs.datasets.shapes import generate_static
from engine.graphs.load_static import load_static_graph

MODELS = {"GT": "TransformerConv", "GAT": "GATConv"}
LAYERS, HEADS, WIDTH, CLASSES = 3, 4, 128, 8
OUTPUT_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-3  # both sides are float32, and sum over every node
LOADED = {"small": (800, 1700), "medium": (15_000, 30_000)}
"""The nodes and edges of graphs that change at every step, as a loader's do."""
_LOADED_GRAPHS = 16


@dataclass(frozen=True)
class Workload:
    x: Tensor
    labels: Tensor
    graphs: list[Tensor]
    edge_attr: Tensor | None


class Network(nn.Module):
    def __init__(self, library: ModuleType, layer: str, edge_dim: int | None) -> None:
        super().__init__()
        make = getattr(library, layer)
        self.layers = nn.ModuleList(
            make(WIDTH, WIDTH // HEADS, heads=HEADS, edge_dim=edge_dim) for _ in range(LAYERS)
        )
        self.classify = nn.Linear(WIDTH, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor:
        for layer in self.layers:
            x = functional.elu(layer(x, edge_index, edge_attr))
        return self.classify(x)


class Training:
    """Forward, cross-entropy, backward and Adam, all eager. Both sides get the plain `edge_index`."""

    def __init__(self, network: Network, work: Workload) -> None:
        self.network, self.work, self._graphs = network, work, itertools.cycle(work.graphs)
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True, capturable=work.x.is_cuda)

    def step(self) -> Tensor:
        self.optimiser.zero_grad()
        work, edge_index = self.work, next(self._graphs)
        if len(work.graphs) > 1:
            edge_index = edge_index.clone()  # so that it has never been seen
        logits = self.network(work.x, edge_index, work.edge_attr)
        functional.cross_entropy(logits, work.labels).backward()
        self.optimiser.step()
        return logits.detach()

    def gradient(self) -> Tensor:
        return torch.cat([p.grad.flatten() for p in self.network.parameters() if p.grad is not None])

    def captured(self) -> Callable[[], object]:
        """The step as a CUDA graph, which takes the host out of its time."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.step()
        return graph.replay

    def seconds_a_step(self, steps: int, step: Callable[[], object] | None = None) -> float:
        device = torch.get_device_module(self.work.x.device)
        device.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            (step or self.step)()
        device.synchronize()
        return (time.perf_counter() - start) / steps


def relative_error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())


def measure(title: str, layer: str, work: Workload, steps: int, repeats: int) -> None:
    torch.manual_seed(0)
    edge_dim = None if work.edge_attr is None else work.edge_attr.shape[1]
    ours, peer = (
        Training(Network(library, layer, edge_dim).to(work.x.device), work)
        for library in (engine.nn, torch_geometric.nn)
    )
    ours.network.load_state_dict(peer.network.state_dict())

    # This step also warms both up, and sorts the edges for ours.
    output_error = relative_error(ours.step(), peer.step())
    gradient_error = relative_error(ours.gradient(), peer.gradient())
    errors = f"output error {output_error:.0e}, gradient error {gradient_error:.0e}"
    if not (output_error < OUTPUT_TOLERANCE and gradient_error < GRADIENT_TOLERANCE):
        sys.exit(f"Not timing a wrong result: {title} has {errors}.")

    for training in (ours, peer):
        training.seconds_a_step(2)  # until the allocator has all that a step needs
    rounds = [(ours.seconds_a_step(steps), peer.seconds_a_step(steps)) for _ in range(repeats)]
    our_seconds, peer_seconds = zip(*rounds, strict=True)
    ratio = speedup([1 / s for s in peer_seconds], [1 / s for s in our_seconds])
    print(
        f"{title}: ours {typical(our_seconds) * 1e3:.2f} ms a step, PyG {typical(peer_seconds) * 1e3:.2f}; "
        f"{ratio.value:.2f}× ({ratio.low:.2f}–{ratio.high:.2f}); {errors}",
        flush=True,
    )
    if work.x.is_cuda and len(work.graphs) == 1:
        replay = ours.captured()
        replay()
        print(f"    ours as a CUDA graph: {ours.seconds_a_step(steps, replay) * 1e3:.2f} ms", flush=True)


def load_workload(name: str, edges: int | None, edge_features: int, device: str) -> Workload:
    if name in LOADED:
        nodes, edges = LOADED[name]
        graphs = [
            generate_static("hubs", nodes=nodes, edges=edges, seed=seed) for seed in range(_LOADED_GRAPHS)
        ]
    elif name == "batched":
        graphs = [generate_static("batched", edges=edges)]
    else:
        graphs = [load_static_graph(data_file("static", "git_edges.csv"), rows=edges and max(1, edges // 2))]
    torch.manual_seed(0)
    indices = [torch.from_numpy(graph.edge_index(undirected=name == "github")).to(device) for graph in graphs]
    return Workload(
        x=torch.randn(graphs[0].nodes, WIDTH, device=device),
        labels=torch.randint(CLASSES, (graphs[0].nodes,), device=device),
        graphs=indices,
        edge_attr=torch.randn(indices[0].shape[1], edge_features, device=device) if edge_features else None,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument(
        "--graph", nargs="+", choices=["github", "batched", *LOADED], default=["github", *LOADED]
    )
    parser.add_argument("--edge-features", type=int, default=0)
    parser.add_argument(
        "--edges", type=int, help="cut a fixed graph to this size; in full, PyG needs a big GPU"
    )
    parser.add_argument("--steps", type=int, default=20, help="in each timed round")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print_machine(arguments.device)
    for name in arguments.graph:
        work = load_workload(name, arguments.edges, arguments.edge_features, arguments.device)
        for model, layer in MODELS.items():
            title = f"{model} on {name} ({len(work.x):,} nodes, {work.graphs[0].shape[1]:,} edges)"
            measure(title, layer, work, arguments.steps, arguments.repeats)


if __name__ == "__main__":
    main()
