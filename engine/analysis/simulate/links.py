"""The links between workers that a prediction may name."""

import math
from typing import NamedTuple


class Link(NamedTuple):
    title: str
    bandwidth: float
    """GB/s that one worker can send."""
    latency: float
    """Microseconds from one worker to the next."""


# Two thirds to four fifths of each one's peak, which is about what NCCL reaches.
LINKS = {
    "nvlink": Link("NVLink 4", 300.0, 2.0),
    "pcie": Link("PCIe 4", 22.0, 5.0),
    "infiniband": Link("InfiniBand at 400 Gbit/s", 40.0, 10.0),
}
USUAL_LINKS = {
    "cpu": Link("Gloo on one machine", 1.0, 100.0),
    "eager": LINKS["pcie"],
    "replay": LINKS["pcie"],
}
NCCL_START_MICROSECONDS = 7.0
"""Of each collective, with its packing."""


def count_hops(stage: str, workers: int, has_nccl: bool) -> int:
    """A ring's all-reduce goes round twice. NCCL goes up a tree and down again, where that is shorter."""
    if stage != "sync":
        return 1
    return 2 * min(workers - 1, math.ceil(math.log2(workers)) if has_nccl else workers)
