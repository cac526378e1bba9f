"""The scores and thread schedules of graph attention, by name."""

SCORES = {
    "gt": "Graph transformer: scores an edge by the dot product of its two ends",
    "agnn": "AGNN: scores an edge by the cosine between its two ends",
    "gat": "GAT: scores an edge by adding one learned number from each end",
    "gatv2": "GATv2: scores an edge by a small network on its two ends",
}

SCHEDULES = {
    "unfused": "Plain PyTorch. Like PyTorch Geometric's layer, it first copies features for every edge.",
    "node": "Each node's edges are scored and summed together, by one thread or one small group of them.",
    "smmf": "Shared-memory fusion. A block of threads scores edges evenly, then one group sums each node.",
    "pmf": "Parallelism-first fusion. The whole GPU scores the edges, then one group sums each node.",
    "split": "A node with many edges is cut into equal pieces, which are summed at once and then merged.",
}
