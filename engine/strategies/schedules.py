"""The scores and thread schedules of graph attention, by name."""

SCORES = {
    "gt": "Graph transformer: a scaled dot product",
    "agnn": "AGNN: a scaled cosine",
    "gat": "GAT: LeakyReLU of the two ends' scalars",
    "gatv2": "GATv2: a learned sum over LeakyReLU of the two ends' vectors",
}

SCHEDULES = {
    "unfused": "Plain PyTorch, with tensors that have a row for each edge.",
    "node": "A warp, or part of one, for each row, with an online softmax.",
    "smmf": "A block scores its rows' edges evenly into shared memory, then sums by row (DF-GNN).",
    "pmf": "The whole grid scores edges, then a second kernel sums by row (DF-GNN).",
    "split": "Long rows are cut into pieces of similar size, whose states are merged in a fixed order.",
}
