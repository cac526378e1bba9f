"""Attention over any graph: scores, a softmax over each target's edges, and a sum, fused."""
