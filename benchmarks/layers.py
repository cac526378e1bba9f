"""A whole training step of a 3-layer GT and GAT, with our layers and with PyG's, in interleaved rounds."""

import argparse
import sys
import time
from collections.abc import Callable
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
from engine.graphs.static import StaticGraph

MODELS = {"GT": "TransformerConv", "GAT": "GATConv"}
LAYERS, HEADS, WIDTH, CLASSES = 3, 4, 128, 8
OUTPUT_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-3  # both sides are float32, and sum over every node


class Network(nn.Module):
    def __init__(self, library: ModuleType, layer: str) -> None:
        super().__init__()
        make = getattr(library, layer)
        self.layers = nn.ModuleList(make(WIDTH, WIDTH // HEADS, heads=HEADS) for _ in range(LAYERS))
        self.classify = nn.Linear(WIDTH, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer in self.layers:
            x = functional.elu(layer(x, edge_index))
        return self.classify(x)


class Training:
    """Forward, cross-entropy, backward and Adam, all eager. Both sides get the plain `edge_index`."""

    def __init__(self, network: Network, x: Tensor, edge_index: Tensor, labels: Tensor) -> None:
        self.network, self.x, self.edge_index, self.labels = network, x, edge_index, labels
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True, capturable=x.is_cuda)

    def step(self) -> Tensor:
        self.optimiser.zero_grad()
        logits = self.network(self.x, self.edge_index)
        functional.cross_entropy(logits, self.labels).backward()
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
        device = torch.get_device_module(self.x.device)
        device.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            (step or self.step)()
        device.synchronize()
        return (time.perf_counter() - start) / steps


def relative_error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())


def measure(title: str, layer: str, nodes: int, edge_index: Tensor, steps: int, repeats: int) -> None:
    torch.manual_seed(0)
    device = edge_index.device
    x, labels = torch.randn(nodes, WIDTH, device=device), torch.randint(CLASSES, (nodes,), device=device)
    ours, peer = (
        Training(Network(library, layer).to(device), x, edge_index, labels)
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
    if device.type == "cuda":
        replay = ours.captured()
        replay()
        print(f"    ours as a CUDA graph: {ours.seconds_a_step(steps, replay) * 1e3:.2f} ms", flush=True)


def benchmark_graph(name: str, edges: int | None) -> StaticGraph:
    if name == "batched":
        return generate_static("batched", edges=edges)
    return load_static_graph(data_file("static", "git_edges.csv"), rows=edges and max(1, edges // 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--graph", nargs="+", choices=["github", "batched"], default=["github", "batched"])
    parser.add_argument("--edges", type=int, help="cut each graph to this size; in full, PyG needs a big GPU")
    parser.add_argument("--steps", type=int, default=20, help="in each timed round")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print_machine(arguments.device)
    for name in arguments.graph:
        graph = benchmark_graph(name, arguments.edges)
        edge_index = torch.from_numpy(graph.edge_index(undirected=name == "github")).to(arguments.device)
        for model, layer in MODELS.items():
            title = f"{model} on {name} ({graph.nodes:,} nodes, {edge_index.shape[1]:,} edges)"
            measure(title, layer, graph.nodes, edge_index, arguments.steps, arguments.repeats)


if __name__ == "__main__":
    main()
