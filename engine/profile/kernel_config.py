"""What a comparison of attention schedules runs, for the command line, the app and the profile."""

from dataclasses import dataclass

from engine.errors import InputError
from engine.strategies.schedules import SCORES
from engine.util.options import Options, option

TOLERANCES = {"float32": 1e-5, "bfloat16": 2e-2, "float16": 2e-2}
"""Dtype → the largest error, against float64, of a schedule that counts as correct."""
DEFAULT_REPEATS = {"cpu": 3, "cuda": 25}
READING_OPTIONS = (
    *("columns", "rows", "bipartite", "member", "delimiter", "header"),
    *("date_order", "snapshot_order", "decimal", "missing"),
)
"""Those of `ReadOptions` that decide a graph's edges."""


@dataclass(frozen=True, kw_only=True)
class KernelConfig(Options):
    """`None` and "auto" are resolved when the comparison starts."""

    model: str = option("gt", "How an edge is scored.", choices=tuple(SCORES))
    heads: int = option(1, "Attention heads.", int, limits=(1, 64))
    width: int = option(128, "Features in each head.", int, limits=(1, 4096))
    dtype: str = option("float32", "The type of the features.", choices=tuple(TOLERANCES))
    undirected: bool = option(False, "Use each edge in both directions.", bool)
    device: str = option("auto", "auto, cpu, cuda or cuda:N. auto takes a GPU where there is one.")
    threads: int | None = option(
        None, "CPU threads to use; by default, the cores that this process may run on.", int, limits=(1, 1024)
    )
    repeats: int | None = option(None, "Timed passes of each schedule, interleaved.", int, limits=(1, 1000))
    seed: int = option(0, "Seeds the features.", int, limits=(0, 2**32 - 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "device", str(self.device))  # admits a torch.device
        if not isinstance(self.undirected, bool):
            raise InputError(f"undirected must be True or False, not {self.undirected!r}.")

    @property
    def score_width(self) -> int:
        """The width of q and k: GAT scores an edge from one number at each end."""
        return 1 if self.model == "gat" else self.width
