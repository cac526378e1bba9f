"""The runs that are chosen for Side by side. The URL holds them, as `run=KEY:POSITION`."""

from collections.abc import Mapping
from typing import Any

from engine.profile.trace_profile import TraceProfile
from workbench.store.library import Entry
from workbench.widgets import url

RUN = "run"


def offered(known: Mapping[str, Entry[Any]]) -> dict[str, str]:
    """Every run of every result → its label and its result's name."""
    return {
        f"{key}:{position}": entry.name if entry.kind is TraceProfile else f"{label} · {entry.name}"
        for key, entry in known.items()
        if not isinstance(held := entry.contents, str)
        for position, label in enumerate(held.labels)
    }


def parts(run: str) -> tuple[str, int]:
    key, _, position = run.rpartition(":")
    return key, int(position)


def selected_results() -> list[str]:
    """The key of each chosen run's result."""
    return [run.rpartition(":")[0] for run in dict.fromkeys(url.get_all(RUN))]


def select(key: str, position: int) -> None:
    url.put(run=[*url.get_all(RUN), f"{key}:{position}"])


def unselect(key: str) -> None:
    url.put(run=[run for run in url.get_all(RUN) if run.rpartition(":")[0] != key])
