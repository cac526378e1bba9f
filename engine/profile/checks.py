"""Any SQLite column may hold anything, and a wrong value should fail as it is read, not inside a chart."""

import dataclasses
import functools
import reprlib
from collections.abc import Collection, Mapping
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

LARGEST = 2**53
"""Of any count or time in a profile. Floats hold whole numbers exactly up to here."""


def check_types(record: Any, what: str, skipped: Collection[str] = ()) -> None:
    """Hold a dataclass to its annotations, however deeply they nest."""
    kinds = _annotations(record.__class__)
    for name in (field.name for field in dataclasses.fields(record) if field.name not in skipped):
        value = getattr(record, name)
        if dataclasses.is_dataclass(value) and type(value) is kinds[name]:
            check_types(value, f"the {name} of {what}")
        elif not _conforms(value, kinds[name]):
            raise ValueError(f"{what} has {name} {reprlib.repr(value)}")


def check_ranges(record: object, what: str, ranges: Mapping[str, tuple[float, float]]) -> None:
    """A field may be a number, a list of them, or `None`."""
    for name, (low, high) in ranges.items():
        given = getattr(record, name)
        for value in given if isinstance(given, list) else [given]:
            if value is not None and not low <= value <= high:
                raise ValueError(f"{what} has {name} {value!r}")


def require(what: str, sound: Mapping[str, Any]) -> None:
    """`sound` maps each fault to whether there is none: a truth value, or a column of them."""
    for fault, holds in sound.items():
        if not (holds.all() if hasattr(holds, "all") else holds):
            raise ValueError(f"{what} {fault}")


@functools.cache
def _annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _conforms(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(_conforms(value, part) for part in parts)
    if origin is dict:
        return isinstance(value, dict) and all(_conforms(item, parts[1]) for item in value.values())
    if origin in (list, tuple):
        return isinstance(value, origin) and all(_conforms(item, parts[0]) for item in value)
    if isinstance(value, int) and kind in (int, float):
        return abs(value) < 2**63
    if isinstance(value, tuple) and isinstance(value, kind):  # a named one
        return all(map(_conforms, value, _annotations(kind).values()))
    return isinstance(value, kind)
