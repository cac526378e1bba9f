"""The tiles into which the kernels of `products` cut their results."""

from collections.abc import Iterable
from typing import NamedTuple

from engine.config import PRECISIONS
from engine.kernels import cuda

MOST_PRODUCTS = 16
_PATCH, _WARP = 32, 32

Size = tuple[int, int, int]
"""A product's rows, columns and depth."""


class Tiling(NamedTuple):
    name: str
    rows: int
    columns: int
    threads: int
    stages: int
    start_cost: int = 32
    """Starting and storing a tile takes about as long as this much depth."""
    wanted_blocks: int = 8
    """For each multiprocessor."""
    depth: int = 32
    """Taken at a time."""

    @property
    def source(self) -> str:
        return "hopper_products" if self.name == "hopper" else "products"

    def tiles(self, rows: int, columns: int) -> int:
        return cuda.blocks_for(rows, self.rows) * cuda.blocks_for(columns, self.columns)

    def work(self, sizes: Iterable[Size]) -> int:
        return sum(self.tiles(rows, columns) * (depth + self.start_cost) for rows, columns, depth in sizes)

    def partial_floats(self) -> int:
        """What a block hands over where the depth is split: its tile, and its rows' sums."""
        return self.rows * self.columns + (4 * self.threads if self.name == "hopper" else self.rows)

    def shared_bytes(self) -> int:
        if self.name == "hopper":  # the stages of the right side's two parts, and room to align them
            return 4 * self.stages * 2 * self.columns * self.depth + 1024
        # The stages of two slabs, and afterwards the sums of each group of warps.
        slab = max(self.rows * (self.depth + 4), self.depth * (self.rows + 8))
        groups = self.threads // _WARP // (self.rows // _PATCH) ** 2
        return 4 * max(2 * self.stages * slab, groups * self.rows * (self.rows + 4) + self.threads)

    def constants(self, precision: str) -> dict[str, int]:
        """The macros with which its source is built."""
        common = {"PRECISION": PRECISIONS.index(precision), "MOST_PRODUCTS": MOST_PRODUCTS}
        if self.name == "hopper":
            return common | {"COLUMNS": self.columns}
        fields = {"TILE": "rows", "DEPTH": "depth", "THREADS": "threads", "STAGES": "stages"}
        return common | {
            f"{tiling.name.upper()}_{macro}": getattr(tiling, field)
            for tiling in (SMALL, LARGE)
            for macro, field in fields.items()
        }


SMALL = Tiling("small", 32, 32, threads=128, stages=3)
LARGE = Tiling("large", 64, 64, threads=128, stages=2)
HOPPER = tuple(
    Tiling("hopper", 128, columns, threads=256, stages=2, start_cost=64, wanted_blocks=2)
    for columns in (64, 88, 104)
)
