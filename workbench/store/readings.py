"""How each graph is read: the options that the user chose for it, kept under DGNN_HOME by the graph's id."""

import dataclasses
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.graphs.options import FILE_OPTIONS, ReadOptions
from engine.util.files import home, replacing

Reading = dict[str, Any]
"""By the names of `ReadOptions`, as `load_graph` and `dgnn` take them."""

_FEATURE_OPTIONS = ("features", "random_edge_features", "edge_features", "node_features", "label", "positive")
_KINDS = {spec.name: spec.metadata["kind"] for spec in dataclasses.fields(ReadOptions)}


def load_reading(graph: str) -> Reading:
    with suppress(OSError, ValueError, AttributeError):  # none was saved, or it is damaged
        saved = json.loads(_file(graph).read_bytes())
        return {option: value for option, value in saved.items() if type(value) is _KINDS.get(option)}
    return {}


def has_reading(graph: str) -> bool:
    return _file(graph).exists()


def change_reading(graph: str, changes: Reading) -> None:
    """`None` leaves an option to the reader."""
    reading = {
        option: str(absolute(value)) if option in FILE_OPTIONS else value
        for option, value in (load_reading(graph) | changes).items()
        if value is not None
    }
    with replacing(_file(graph)) as scratch:
        scratch.write_text(json.dumps(reading), encoding="utf-8")


def delete_reading(graph: str) -> None:
    _file(graph).unlink(missing_ok=True)


def without_features(reading: Reading) -> Reading:
    return {option: value for option, value in reading.items() if option not in _FEATURE_OPTIONS}


def parse_reading(arguments: Iterable[str]) -> Reading:
    """The reading options among a job's arguments, as `flags` wrote them."""
    reading = {}
    for flag, _, value in (argument.partition("=") for argument in arguments if argument.startswith("--")):
        option = flag.removeprefix("--").removeprefix("no-").replace("-", "_")
        if kind := _KINDS.get(option):
            reading[option] = not flag.startswith("--no-") if kind is bool else kind(value)
    return reading


def absolute(path: str | Path) -> Path:
    """A job runs in another folder. Unlike `Path`'s, these calls never raise on an unknown user."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _file(graph: str) -> Path:
    return home("readings") / f"{graph}.json"
