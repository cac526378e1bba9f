"""A profile: the runs of one comparison of strategies. `load_profile` opens the other kinds too."""

import os
import sqlite3
from dataclasses import dataclass
from typing import Any, ClassVar, get_args

from engine.profile.checks import build
from engine.profile.database import RunTable, read_meta, reading, write_meta, writing
from engine.profile.kernel_profile import KernelProfile
from engine.profile.run import FRAMES, Machine, Run
from engine.profile.run_checks import check_run
from engine.profile.trace_profile import TraceProfile

_RUNS = RunTable(
    "runs",
    Run,
    FRAMES,
    json_columns=("graph", "config", "definition", "traffic", "seconds", "losses"),
    optional=("snapshots", "ap", "ap_steps", "ap_cost"),
)


@dataclass(eq=False)
class Profile:
    kind: ClassVar[str] = "compare"

    runs: list[Run]
    machine: Machine
    created: str
    """When it was measured, in ISO 8601 and UTC."""
    command: str
    """The `dgnn compare` command that repeats it."""
    warnings: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the profile whole, or leave any file at `path` as it was."""
        with writing(path) as database:
            write_meta(database, {key: value for key, value in vars(self).items() if key != "runs"})
            _RUNS.write(database, self.runs)

    @classmethod
    def read(cls, database: sqlite3.Connection, meta: dict[str, Any]) -> "Profile":
        profile = build(cls, {**meta, "runs": _RUNS.read(database)})
        for number, run in enumerate(profile.runs):
            if run.baseline >= len(profile.runs):
                raise ValueError(f"run {number} has baseline {run.baseline}, which is not among the runs")
            check_run(run, f"run {number}")
        return profile


AnyProfile = Profile | KernelProfile | TraceProfile
_KINDS: dict[str, type[AnyProfile]] = {kind.kind: kind for kind in get_args(AnyProfile)}


def load_profile(path: str | os.PathLike[str]) -> AnyProfile:
    """Open a `.dgnn` file of any kind, read-only."""
    with reading(path) as database:
        meta = read_meta(database)
        return _KINDS[_take_kind(meta)].read(database, meta)


def profile_kind(path: str | os.PathLike[str]) -> str:
    """A profile's kind, "compare", "kernels" or "trace", without reading its spans."""
    with reading(path) as database:
        return _take_kind(read_meta(database))


def _take_kind(meta: dict[str, Any]) -> str:
    kind = meta.pop("kind", Profile.kind)
    if kind not in _KINDS:
        raise ValueError(f"its kind, {kind!r}, is not one of {', '.join(_KINDS)}")
    return kind
