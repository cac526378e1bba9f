"""How the kernels of `products` cut their results into tiles, and their depth among blocks."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from engine.config import PRECISIONS
from engine.kernels.cuda import blocks_for

MOST_PRODUCTS = 16
_PATCH, _WARP = 32, 32
_MOST_SPLITS, _LEAST_SPLIT_DEPTH = 64, 128

Size = tuple[int, int, int]
"""A product's rows, columns and depth."""


class Cut(NamedTuple):
    """Of one product, which takes a block for each split of each tile."""

    tiles: int
    splits: int
    split_depth: int
    log_down: int = 0
    log_across: int = 0


class Tiling(NamedTuple):
    """Of csrc/products.cu."""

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
    source: str = "products"

    def tiles(self, rows: int, columns: int) -> int:
        return blocks_for(rows, self.rows) * blocks_for(columns, self.columns)

    def work(self, sizes: Iterable[Size]) -> int:
        return sum(self.tiles(rows, columns) * (depth + self.start_cost) for rows, columns, depth in sizes)

    def cut(self, sizes: tuple[Size, ...], multiprocessors: int) -> list[Cut]:
        """Only products deeper than a block's share are split, so there are tickets for their tiles."""
        share, cuts = max(_LEAST_SPLIT_DEPTH, self.work(sizes) // (self.wanted_blocks * multiprocessors)), []
        for rows, columns, depth in sizes:
            splits = max(1, min(_MOST_SPLITS, round(depth / share)))
            each = self.depth * max(1, blocks_for(depth, splits * self.depth))
            cuts.append(Cut(self.tiles(rows, columns), max(1, blocks_for(depth, each)), each))
        return cuts

    def partial_floats(self) -> int:
        """What a block hands over where the depth is split: its tile, and its rows' sums."""
        return self.rows * self.columns + self.rows

    def shared_bytes(self) -> int:
        # The stages of two slabs, and afterwards the sums of each group of warps.
        slab = max(self.rows * (self.depth + 4), self.depth * (self.rows + 8))
        groups = self.threads // _WARP // (self.rows // _PATCH) ** 2
        return 4 * max(2 * self.stages * slab, groups * self.rows * (self.rows + 4) + self.threads)

    def constants(self, precision: str) -> dict[str, int]:
        """The macros with which its source is built."""
        fields = {"TILE": "rows", "DEPTH": "depth", "THREADS": "threads", "STAGES": "stages"}
        return {"MOST_PRODUCTS": MOST_PRODUCTS} | {
            f"{tiling.name.upper()}_{macro}": getattr(tiling, field)
            for tiling in (SMALL, LARGE)
            for macro, field in fields.items()
        }


class WarpTiling(NamedTuple):
    """Of csrc/tensor_products.cu, whose tile is up to four warps' patches. Spare warps split its depth."""

    name: str = "tensor"
    source: str = "tensor_products"
    threads: int = 4 * _WARP
    blocks_at_once: int = 3
    """On a multiprocessor."""
    depth: int = 16
    least_share: int = 32
    least_split_depth: int = 96
    """Summing blocks' parts takes as long as a few steps."""
    slacks: tuple[float, ...] = (1, 1.15, 1.3, 1.5, 2)

    def cut(self, sizes: tuple[Size, ...], multiprocessors: int) -> list[Cut]:
        in_patches = tuple((blocks_for(m, _PATCH), blocks_for(n, _PATCH), depth) for m, n, depth in sizes)
        return _cut_patches(self, in_patches, self.blocks_at_once * multiprocessors)

    def cut_patches(self, sizes: tuple[Size, ...], room: int) -> list[Cut]:
        """As finely as lets all the blocks run at once, since a few left over would double the time."""
        even = max(self.least_share, sum(down * across * depth for down, across, depth in sizes) / (4 * room))
        for slack in self.slacks:
            cuts = [self._cut_one(*size, even * slack) for size in sizes]
            if sum(cut.tiles * cut.splits for cut in cuts) <= room:
                return cuts
        return [self._cut_one(*size, even) for size in sizes]

    def _cut_one(self, down: int, across: int, depth: int, share: float) -> Cut:
        """No warp gets much more depth than its share."""
        parts = depth / share
        groups = 4 if parts > 2 else 2 if parts > 1 else 1
        splits = max(1, min(_MOST_SPLITS, int(-(-parts // 4)), depth // (4 * self.least_split_depth)))
        each = self.depth * max(1, blocks_for(depth, groups * splits * self.depth))
        # The first of equals is the squarest, which loads least.
        shapes = {1: ((1, 1), (2, 0), (0, 2)), 2: ((0, 1), (1, 0)), 4: ((0, 0),)}[groups]
        cuts = (
            Cut(
                blocks_for(down, 1 << a) * blocks_for(across, 1 << b),
                max(1, blocks_for(depth, groups * each)),
                each,
                a,
                b,
            )
            for a, b in shapes
        )
        return min(cuts, key=lambda cut: cut.tiles)

    def partial_floats(self) -> int:
        return _PATCH**2 + 4 * self.threads

    def shared_bytes(self) -> int:
        return 4 * (4 * _PATCH**2 + 4 * self.threads)

    def constants(self, precision: str) -> dict[str, int]:
        limits = {"MOST_PRODUCTS": MOST_PRODUCTS, "BLOCKS_AT_ONCE": self.blocks_at_once}
        return {"PRECISION": PRECISIONS.index(precision), **limits}


_cut_patches = functools.lru_cache(1024)(WarpTiling.cut_patches)  # it would slow a step that is not replayed

SMALL = Tiling("small", 32, 32, threads=128, stages=3)
LARGE = Tiling("large", 64, 64, threads=128, stages=2)
TENSOR = WarpTiling()
