"""The bytes that fused attention must move if no cache helps it. Every schedule is held to this count."""

from engine.profile.kernel_config import KernelConfig

ITEM_BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}
_INDEX_BYTES = 4


def attention_bytes(nodes: int, edges: int, config: KernelConfig) -> tuple[int, int]:
    """Those of the forward pass, and those of the backward pass."""
    two_rows = config.heads * (config.score_width + config.width) * ITEM_BYTES[config.dtype]
    # Forward gathers k and v for each edge; it reads q and writes the output for each node.
    gathered = edges * (two_rows + _INDEX_BYTES)
    forward = gathered + nodes * two_rows
    # Backward passes over the edges by target and by source, and each pass streams four rows a node.
    return forward, 2 * (gathered + nodes * 2 * two_rows)
