"""Test accuracy of a 2-layer GAT on Cora, with our layers and with PyG's, on the same split."""

import argparse
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import torch
import torch_geometric.nn
from torch import Tensor, nn
from torch.nn import functional

import engine.nn
from benchmarks.common import data_file, print_machine
from engine.graphs.load_static import load_static_graph

# The paper's settings (Veličković et al., 2018), and the sizes of its split.
HEADS, HEAD_WIDTH, DROPOUT, LEARNING_RATE, WEIGHT_DECAY = 8, 8, 0.6, 5e-3, 5e-4
TRAINING_A_CLASS, VALIDATION_NODES = 20, 500
EPOCHS_A_VALIDATION = 5


@dataclass(frozen=True)
class Cora:
    x: Tensor
    edge_index: Tensor
    labels: Tensor
    train: Tensor
    validation: Tensor
    test: Tensor


class Gat(nn.Module):
    def __init__(self, library: ModuleType, features: int, classes: int) -> None:
        super().__init__()
        self.hidden = library.GATConv(features, HEAD_WIDTH, heads=HEADS, dropout=DROPOUT)
        self.output = library.GATConv(HEADS * HEAD_WIDTH, classes, dropout=DROPOUT)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = functional.elu(self.hidden(x, edge_index))
        return self.output(functional.dropout(x, DROPOUT, self.training), edge_index)


def read_cora(device: str) -> Cora:
    graph = load_static_graph(data_file("static", "cora.npz"))
    assert graph.labels is not None
    order = np.random.RandomState(0).permutation(graph.nodes)
    by_class = [order[graph.labels[order] == label] for label in np.unique(graph.labels)]
    train = np.concatenate([nodes[:TRAINING_A_CLASS] for nodes in by_class])
    validation, test = np.split(order[~np.isin(order, train)], [VALIDATION_NODES])
    x = graph.node_features / graph.node_features.sum(1, keepdims=True)
    arrays = (x, graph.edge_index(undirected=True), graph.labels, train, validation, test)
    return Cora(*(torch.from_numpy(array).to(device) for array in arrays))


def accuracy(library: ModuleType, cora: Cora, seed: int, epochs: int) -> float:
    """On the test nodes, at the best validation accuracy. A seed gives both libraries the same weights."""
    torch.manual_seed(seed)
    model = Gat(library, cora.x.shape[1], int(cora.labels.max()) + 1).to(cora.x.device)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    # Only 1% of the features are not 0, and dropping the others would be most of a CPU's work.
    words = cora.x.nonzero(as_tuple=True)
    values, dropped = cora.x[words], cora.x.clone()
    scores = []
    for epoch in range(1, epochs + 1):
        optimiser.zero_grad()
        dropped[words] = functional.dropout(values, DROPOUT)
        logits = model.train()(dropped, cora.edge_index)
        functional.cross_entropy(logits[cora.train], cora.labels[cora.train]).backward()
        optimiser.step()
        if epoch % EPOCHS_A_VALIDATION == 0 or epoch == epochs:
            with torch.no_grad():
                right = (model.eval()(cora.x, cora.edge_index).argmax(1) == cora.labels).float()
            scores.append((float(right[cora.validation].mean()), float(right[cora.test].mean())))
    return 100 * max(scores, key=lambda score: score[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=200)
    arguments = parser.parse_args()
    print_machine(arguments.device)
    cora = read_cora(arguments.device)
    for name, library in (("ours", engine.nn), ("PyG", torch_geometric.nn)):
        scores = [accuracy(library, cora, seed, arguments.epochs) for seed in range(arguments.seeds)]
        print(f"{name}: {np.mean(scores):.2f}% (each seed: {np.round(scores, 1)})", flush=True)


if __name__ == "__main__":
    main()
