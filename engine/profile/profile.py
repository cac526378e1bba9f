"""A profile: the runs of one comparison of strategies. `load_profile` opens the other kinds too."""

import os
import sqlite3
from dataclasses import dataclass
from typing import Any, ClassVar, get_args

from engine.config import applies
from engine.profile.checks import build
from engine.profile.database import RunTable, read_meta, reading
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_profile import KernelProfile
from engine.profile.run import FRAMES, Run
from engine.profile.run_checks import check_run
from engine.profile.stored import COMPARISON, StoredProfile
from engine.profile.trace_profile import TraceProfile


def _complete_run(values: dict[str, Any]) -> None:
    if isinstance(config := values["config"], dict) and applies("own_history", config.get("model")):
        config.setdefault("own_history", False)


_RUNS = RunTable(
    Run,
    FRAMES,
    json_columns=("graph", "config", "definition", "traffic", "seconds", "losses"),
    optional=("snapshots", "ap", "ap_steps", "ap_cost"),
    complete=_complete_run,
)


@dataclass(kw_only=True, eq=False)
class Profile(StoredProfile):
    kind = COMPARISON
    tables: ClassVar = {"runs": _RUNS}

    runs: list[Run]

    def check(self) -> None:
        for number, run in enumerate(self.runs):
            if run.baseline >= len(self.runs):
                raise ValueError(f"run {number} has baseline {run.baseline}, which is not among the runs")
            check_run(run, f"run {number}")


AnyProfile = Profile | EvaluationProfile | KernelProfile | TraceProfile
_KINDS: dict[str, type[AnyProfile]] = {kind.kind: kind for kind in get_args(AnyProfile)}


def load_profile(path: str | os.PathLike[str]) -> AnyProfile:
    """Open a `.dgnn` file of any kind, read-only."""
    with reading(path) as database:
        meta = read_meta(database)
        profile = _KINDS[_take_kind(meta)].read(database, meta)
        profile.check()
        return profile


def read_outline(database: sqlite3.Connection) -> AnyProfile:
    """A profile with every DataFrame left empty, which is quick to read however long it is."""
    meta = read_meta(database)
    kind = _KINDS[_take_kind(meta)]
    tables = {name: table.read_outline(database, name) for name, table in kind.tables.items()}
    return build(kind, meta | tables)


def profile_kind(path: str | os.PathLike[str]) -> str:
    """A profile's kind, such as "compare" or "trace", without reading its spans."""
    with reading(path) as database:
        return _take_kind(read_meta(database))


def _take_kind(meta: dict[str, Any]) -> str:
    kind = meta.pop("kind", Profile.kind)
    if kind not in _KINDS:
        raise ValueError(f"its kind, {kind!r}, is not one of {', '.join(_KINDS)}")
    return kind
