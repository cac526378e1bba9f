"""What a profile's file holds, read without its spans, so that many can be listed at once."""

import json
import os
import sqlite3
from dataclasses import dataclass
from typing import Any

from engine.analysis.machines import hardware
from engine.profile.checks import build
from engine.profile.database import read_meta, reading
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import Profile
from engine.profile.run import Machine
from engine.profile.untrusted import stored_columns


@dataclass(frozen=True)
class Contents:
    created: str
    command: str
    hardware: str
    subjects: tuple[str, ...] = ()
    """Its graphs, then its models; or a trace's name."""
    labels: tuple[str, ...] = ()
    """Those of its runs or schedules."""
    fastest: int = 0
    """For a comparison, the position of the exact run that gains most over its baseline."""


def read_contents(path: str | os.PathLike[str]) -> Contents:
    with reading(path) as database:
        meta = read_meta(database)
        machine = build(Machine, meta["machine"])
        build(list[str], meta["warnings"])
        kind = meta.get("kind", Profile.kind)
        if kind == Profile.kind:
            facts = _of_runs(database, machine)
        elif kind == KernelProfile.kind:
            stored_columns(database, "schedules")
            facts = {
                "hardware": hardware(machine, meta["config"]["device"] != "cpu"),
                "subjects": (meta["graph"]["name"], meta["config"]["model"]),
                "labels": tuple(name for (name,) in database.execute("SELECT name FROM schedules")),
            }
        else:
            facts = {"hardware": hardware(machine, on_gpu=True), "subjects": (meta["name"],)}
        return build(Contents, {"created": meta["created"], "command": meta["command"], **facts})


def _of_runs(database: sqlite3.Connection, machine: Machine) -> dict[str, Any]:
    stored_columns(database, "runs")  # refuses a view
    rows = database.execute(
        "SELECT label, speedup, seconds, graph, config, definition FROM runs ORDER BY run"
    )
    runs = [(label, speedup, *map(json.loads, documents)) for label, speedup, *documents in rows]
    if not runs:
        raise ValueError("it has no runs")
    labels, speedups, repeats, graphs, configs, definitions = zip(*runs, strict=True)
    if not all(len(seconds) > 1 and all(each > 0 for each in seconds) for seconds in repeats):
        raise ValueError("one of its runs lacks the times of its repeats")
    ranks = [(dict(each).get("exact", True), gain) for each, gain in zip(definitions, speedups, strict=True)]
    subjects = [*(graph["name"] for graph in graphs), *(config["model"] for config in configs)]
    return {
        "hardware": hardware(machine, any(config["device"] != "cpu" for config in configs)),
        "subjects": tuple(dict.fromkeys(subjects)),
        "labels": labels,
        "fastest": ranks.index(max(ranks)),
    }
