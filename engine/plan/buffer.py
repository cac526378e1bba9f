"""A plan buffer: the plans of consecutive batches, laid out so that one copy can move them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

NONE = -1
"""The index of nothing: a missing neighbour, a row with no event, or padding."""
_LONG_WORDS = 2**20  # which cross PCIe in ten times the time that it takes to start a copy


@dataclass(frozen=True)
class Field:
    """One array of a plan."""

    shape: tuple[int, ...]
    """At its largest, in one batch."""
    floats: bool = False
    length: str | None = None
    """The name of its first axis, if that differs from batch to batch."""


def unchanged(array: Any) -> Any:
    return array


def map_fields(function: Callable[..., Any], plan: Any, *others: Any) -> Any:
    """Over the fields of plans that have the same parts, giving one more such plan."""
    parts = [
        map_fields(function, *each) if isinstance(each[0], tuple) else function(*each)
        for each in zip(plan, *others, strict=True)
    ]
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

    @cached_property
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

    def used_words(self, shapes: Sequence[Any]) -> list[slice]:
        """What to copy for batches of these shapes: all but the unused ends of long fields."""
        start, parts = 0, []
        for first, field in self._long_fields:
            words, row = math.prod(field.shape), math.prod(field.shape[1:])
            for at, shape in enumerate(shapes):
                parts.append(slice(start, first + at * words + row * self.lengths(shape)[field.length]))
                start = first + (at + 1) * words
        return [*parts, slice(start, None)]

    @cached_property
    def _long_fields(self) -> list[tuple[int, Any]]:
        """Each with its first word."""
        fields = list_fields(self.fields)
        firsts = accumulate((self.batches * math.prod(field.shape) for field in fields), initial=0)
        return [
            (first, field)
            for first, field in zip(firsts, fields, strict=False)
            if field.length and math.prod(field.shape) >= _LONG_WORDS
        ]

    def cut(self, buffer: Any, index: int, shape: Any, convert: Callable[[Any], Any] = unchanged) -> Any:
        """One batch's plan."""
        lengths = self.lengths(shape)
        return map_fields(
            lambda field, array: convert(array[index, : lengths.get(field.length)]), self.fields, buffer
        )
