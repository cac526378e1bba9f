"""An ordinary PyG script, with nothing of ours in it: a GAT learns the community of each node of a graph.

dgnn record --out gat.dgnn -- python examples/train_gat.py
"""

import torch
import torch.nn.functional as F
from torch.utils.data import Dataset
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GAT
from torch_geometric.utils import k_hop_subgraph

NODES, DEGREE, FEATURES, COMMUNITIES = 5000, 5, 32, 8


class Neighbourhoods(Dataset):
    """Each example is all that lies within two hops of one node."""

    def __init__(self) -> None:
        self.labels = torch.arange(NODES) % COMMUNITIES
        self.x = torch.randn(NODES, FEATURES) + 0.2 * torch.randn(COMMUNITIES, FEATURES)[self.labels]
        targets = torch.arange(NODES).repeat(DEGREE)
        sources = torch.randint_like(targets, NODES // COMMUNITIES) * COMMUNITIES + self.labels[targets]
        self.edge_index = torch.stack([sources, targets])

    def __len__(self) -> int:
        return NODES

    def __getitem__(self, node: int) -> Data:
        nodes, edge_index, root, _ = k_hop_subgraph(node, 2, self.edge_index, relabel_nodes=True)
        return Data(x=self.x[nodes], edge_index=edge_index, root_index=root, y=self.labels[node])


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    loader = DataLoader(Neighbourhoods(), batch_size=50, shuffle=True)
    model = GAT(FEATURES, 32, num_layers=2, out_channels=COMMUNITIES, heads=4).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)

    total = 0.0
    for step, batch in enumerate(loader, start=1):
        batch = batch.to(device)
        optimiser.zero_grad()
        loss = F.cross_entropy(model(batch.x, batch.edge_index)[batch.root_index], batch.y)
        loss.backward()
        optimiser.step()
        total += loss.item()
        if step % 25 == 0:
            print(f"step {step}: loss {total / 25:.3f}")
            total = 0.0


if __name__ == "__main__":
    main()
