"""A name from a file system may hold bytes that are not UTF-8, which no page, table or database takes."""

import dataclasses
from typing import Any, TypeVar

Value = TypeVar("Value")


def legible(value: Value) -> Value:
    """With such bytes spelt out in all its text, however deep. What has none is returned itself."""
    given: Any = value
    if isinstance(given, str):
        made: Any = given.encode(errors="backslashreplace").decode()
        return value if made == given else made
    if isinstance(given, list):
        made = list(map(legible, given))
        return value if all(new is old for new, old in zip(made, given, strict=True)) else made
    if isinstance(given, dict):
        flat = [*given, *given.values()]
        made = legible(flat)
        made = given if made is flat else dict(zip(made[: len(given)], made[len(given) :], strict=True))
        return made
    if dataclasses.is_dataclass(given):
        old = {field.name: getattr(given, field.name) for field in dataclasses.fields(given)}
        made = legible(old)
        return value if made is old else type(value)(**made)
    return value
