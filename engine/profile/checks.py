"""Any SQLite column may hold anything, and a wrong value should fail as it is read, not inside a chart."""

import functools
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, cast

from annotated_types import Interval

LARGEST = 2**53
"""Of any count or time in a profile. Floats hold whole numbers exactly up to here."""
Count = Annotated[int, Interval(ge=0, le=LARGEST)]
Amount = Annotated[float, Interval(ge=0, le=LARGEST)]
Positive = Annotated[float, Interval(ge=1 / LARGEST, le=LARGEST)]

Record = TypeVar("Record")


def build(record: type[Record], stored: Any) -> Record:
    """Make a dataclass from plain values, which must fit its annotations however deeply they nest."""
    from pydantic import ValidationError  # takes a tenth of a second, and only reading needs it

    try:
        return _adapter(cast(type, record)).validate_python([stored])[0]
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][1:])) or "content"
        raise ValueError(f"its {place} is {reprlib.repr(fault['input'])}: {fault['msg']}") from error


@functools.cache
def _adapter(record: Any) -> Any:
    from pydantic import TypeAdapter

    # Of a list, since pydantic takes no settings beside a bare dataclass.
    return TypeAdapter(list[record], config={"arbitrary_types_allowed": True, "extra": "forbid"})


def require(what: str, sound: Mapping[str, Any]) -> None:
    """`sound` maps each fault to whether there is none: a truth value, or a column of them."""
    for fault, holds in sound.items():
        if not (holds.all() if hasattr(holds, "all") else holds):
            raise ValueError(f"{what} {fault}")
