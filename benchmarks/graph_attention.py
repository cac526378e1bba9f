"""Dot-product graph attention under each schedule, beside PyG's, in milliseconds."""

import argparse
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax

from benchmarks.common import data_file, print_machine
from engine.graphs.datasets.shapes import generate_static
from engine.graphs.load_static import load_static_graph
from engine.kernels.graph_attention.fixed import prepare_graph
from engine.kernels.graph_attention.operator import graph_attention
from engine.kernels.graph_attention.prepared import PreparedGraph
from engine.kernels.graph_attention.survey import survey

Attention = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
FILES = {"cora": "cora.cites", "pubmed": "pubmed.cites", "github": "git_edges.csv"}
FIXED = ("node", "smmf", "pmf", "split")

# Shape, nodes, edges, heads and width of graphs that played no part in setting `auto`'s rule.
OTHERS = (
    ("dense", 2_000, 1_000_000, 1, 64),
    ("dense", 300, 60_000, 8, 32),
    ("even", 1_000_000, 3_000_000, 1, 16),
    ("even", 50_000, 5_000_000, 2, 96),
    ("even", 20_000, 200_000, 1, 512),
    ("hubs", 30_000, 300_000, 8, 8),
    ("hubs", 400_000, 4_000_000, 4, 64),
    ("batched", 11_800, 590_000, 8, 16),
    ("batched", 236_000, 1_180_000, 3, 33),
)


def with_pyg(q: Tensor, k: Tensor, v: Tensor, edge_index: Tensor) -> Tensor:
    """What `TransformerConv` does between its projections."""
    source, target = edge_index
    scores = (q.index_select(0, target) * k.index_select(0, source)).sum(2) * q.shape[2] ** -0.5
    weights = softmax(scores, target, num_nodes=q.shape[0])
    return scatter(weights[..., None] * v.index_select(0, source), target, 0, q.shape[0])


class Case:
    def __init__(self, edge_index: Tensor, nodes: int, heads: int, width: int, dtype: torch.dtype) -> None:
        self.edge_index, self.nodes, self.on_gpu = edge_index, nodes, edge_index.is_cuda
        self.d_out, *self.inputs = (
            torch.randn(nodes, heads, width, device=edge_index.device, dtype=dtype) for _ in range(4)
        )
        for tensor in self.inputs:
            tensor.requires_grad_()
        self.survey = survey(self.inputs[0], self.inputs[2], edge_index)
        self._expected = self.train(with_pyg, torch.float32)

    def forward(self, attention: Attention) -> Tensor:
        q, k, v = self.inputs
        with torch.no_grad():
            return attention(q, k, v, self.edge_index)

    def train(self, attention: Attention, dtype: torch.dtype | None = None) -> list[Tensor]:
        q, k, v = inputs = [tensor.to(dtype) for tensor in self.inputs]
        out = attention(q, k, v, self.edge_index)
        return [out.detach(), *torch.autograd.grad(out, inputs, self.d_out.to(dtype))]

    def ours(self, schedule: str, prepared: bool = True) -> Attention:
        """On a prepared graph only the schedule's kernels run. Otherwise each call compares the edges too."""
        graph = prepare_graph(self.edge_index) if prepared else None

        def attention(q: Tensor, k: Tensor, v: Tensor, edge_index: Tensor) -> Tensor:
            return graph_attention(q, k, v, graph or edge_index, schedule=schedule)

        tolerance = 1e-4 if self.d_out.dtype == torch.float32 else 2e-2  # PyG's own sums round too
        for got, expected in zip(self.train(attention), self._expected, strict=True):
            if not (got - expected).norm() <= tolerance * expected.norm():
                sys.exit(f"Not timing a wrong result: {schedule} disagrees with PyG.")
        return attention

    def called_ms(self, call: Callable[[], object]) -> float:
        """The median, with Python's time; on a GPU the L2 cache is flushed before each call."""
        if not self.on_gpu:
            return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=5))
        from triton.testing import do_bench

        return do_bench(call, warmup=5, rep=40, return_mode="median")

    def replayed_ms(self, call: Callable[[], object]) -> float:
        if not self.on_gpu:
            return self.called_ms(call)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            call()
        return self.called_ms(graph.replay)

    def peak_gigabytes(self, attention: Attention) -> float:
        """Beyond the inputs, on a copy of the edges, so that our sorted graph counts."""
        self.edge_index = self.edge_index.clone()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        self.train(attention)
        return (torch.cuda.max_memory_allocated() - before) / 1e9

    def prepare_ms(self) -> float:
        start = time.perf_counter()
        PreparedGraph(self.edge_index, self.nodes, self.nodes, self_loops=False, training=True)
        if self.on_gpu:
            torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)


def schedules(case: Case) -> Iterator[str]:
    times = {}
    for schedule in ("auto", *FIXED):
        if schedule not in case.survey.refusals:
            times[schedule] = case.replayed_ms(partial(case.train, case.ours(schedule)))
            yield f"{schedule} {times[schedule]:.3f}"
    auto = times.pop("auto")
    yield f"auto picks {case.survey.chosen}, at {auto / min(times.values()):.2f} of the best"


def beside_pyg(case: Case, compiled: bool) -> Iterator[str]:
    ours = case.ours("auto", prepared=False)
    yield f"auto's forward {case.replayed_ms(partial(case.forward, case.ours('auto'))):.3f}"
    yield f"comparing the edges too {case.replayed_ms(partial(case.forward, ours)):.3f}"
    yield f"sorting {case.prepare_ms():.1f}"
    called: dict[str, Attention] = {"through autograd": ours, "PyG": with_pyg}
    if compiled:
        called["PyG compiled"] = torch.compile(with_pyg, dynamic=False)
    for name, attention in called.items():
        case.train(attention)
        memory = f" ({case.peak_gigabytes(attention):.2f} GB)" if case.on_gpu else ""
        yield f"{name} {case.called_ms(partial(case.train, attention)):.3f}{memory}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--graphs", nargs="*", default=[*FILES, "batched", "even", "hubs"])
    parser.add_argument("--compiled", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--others", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    print_machine(arguments.device)
    print("Forward plus backward, unless it says forward.")
    for name in arguments.graphs:
        graph = (
            load_static_graph(data_file("static", FILES[name])) if name in FILES else generate_static(name)
        )
        edge_index = torch.from_numpy(graph.edge_index(undirected=name in FILES)).to(arguments.device)
        case = Case(edge_index, graph.nodes, 1, 128, torch.float32)
        print(f"{name}: {'; '.join(schedules(case))}\n    {'; '.join(beside_pyg(case, arguments.compiled))}")
        if name == "even":
            case = Case(edge_index, graph.nodes, 1, 128, torch.bfloat16)
            print(f"    bfloat16 {case.replayed_ms(partial(case.train, case.ours('auto'))):.3f}")
    for shape, nodes, edges, heads, width in OTHERS * arguments.others:
        edge_index = torch.from_numpy(generate_static(shape, nodes, edges).edge_index()).to(arguments.device)
        figures = schedules(Case(edge_index, nodes, heads, width, torch.float32))
        print(f"{shape}, {nodes:,} nodes, {edges:,} edges, {heads} × {width}: {'; '.join(figures)}")


if __name__ == "__main__":
    main()
