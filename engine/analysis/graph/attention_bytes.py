"""The bytes that fused attention reads and writes. Every schedule is held to the same count."""

from engine.profile.kernel_config import KernelConfig
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import ScheduleRun

ITEM_BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}
_INDEX_BYTES = 4


def attention_bytes(nodes: int, edges: int, config: KernelConfig) -> tuple[int, int]:
    """Those of the forward pass, and those of the backward pass. A cache serves many of them."""
    two_rows = _two_rows(config)
    # Forward gathers k and v for each edge; it reads q and writes the output for each node.
    gathered = edges * (two_rows + _INDEX_BYTES)
    forward = gathered + nodes * two_rows
    # Backward passes over the edges by target and by source, and each pass streams four rows a node.
    return forward, 2 * (gathered + nodes * 2 * two_rows)


def least_bytes(nodes: int, edges: int, config: KernelConfig) -> int:
    """What even a perfect cache leaves: q, k, v, the output, their gradients, and the edges both ways."""
    return nodes * 4 * _two_rows(config) + edges * 2 * _INDEX_BYTES


def bandwidth_share(profile: KernelProfile, run: ScheduleRun) -> float | None:
    """The least share of the memory's speed that a schedule used. A tiny graph may never leave the cache."""
    if run.train_ms is None or not profile.copy_bytes_per_second > 0:
        return None
    moved = least_bytes(profile.graph.nodes, profile.graph.edges, profile.config)
    return min(1.0, moved * 1e3 / run.train_ms / profile.copy_bytes_per_second)


def _two_rows(config: KernelConfig) -> int:
    return config.heads * (config.score_width + config.width) * ITEM_BYTES[config.dtype]
