"""A plan buffer: the plans of consecutive batches, laid out so that one copy can move them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

NONE = -1
"""The index of nothing: a missing neighbour, a row with no event, or padding."""


@dataclass(frozen=True)
class Field:
    """One array of a plan."""

    shape: tuple[int, ...]
    """At its largest, in one batch."""
    floats: bool = False
    length: str | None = None
    """The name of its first axis, if that differs from batch to batch."""


def map_fields(function: Callable[..., Any], plan: Any, *others: Any) -> Any:
    """Over the fields of plans that have the same parts, giving one more such plan."""
    if not isinstance(plan, tuple):
        return function(plan, *others)
    parts = (map_fields(function, *each) for each in zip(plan, *others, strict=True))
    return getattr(plan, "_make", tuple)(parts)


def list_fields(plan: Any) -> list[Any]:
    return [field for part in plan for field in list_fields(part)] if isinstance(plan, tuple) else [plan]


@dataclass(frozen=True)
class Layout(ABC):
    """Where each field of a kind of plan lies in a plan buffer."""

    batches: int

    @abstractmethod
    def describe(self) -> Any:
        """A plan whose every array is a `Field`."""

    @abstractmethod
    def lengths(self, shape: Any) -> dict[str, int]:
        """Of each named axis, in a batch of the shape that the planner gave it."""

    @cached_property
    def fields(self) -> Any:
        return self.describe()

    @property
    def words(self) -> int:
        return self.batches * sum(math.prod(field.shape) for field in list_fields(self.fields))

    def view(self, storage: Any, float_type: Any) -> Any:
        """An int32 array or tensor of `words` elements, as a plan whose fields have an axis for the batch."""

        def take(field: Field) -> Any:
            nonlocal storage
            count = self.batches * math.prod(field.shape)
            words, storage = storage[:count], storage[count:]
            return (words.view(float_type) if field.floats else words).reshape(self.batches, *field.shape)

        return map_fields(take, self.fields)

    def cut(self, buffer: Any, index: int, shape: Any) -> Any:
        """One batch's plan."""
        lengths = self.lengths(shape)
        return map_fields(lambda field, array: array[index, : lengths.get(field.length)], self.fields, buffer)
