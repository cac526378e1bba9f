"""The length of a window or a stride: a count of events, or a duration."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from engine.errors import InputError

_SECONDS: dict[str, Fraction | int] = {
    "ms": Fraction(1, 1000),
    "s": 1,
    "min": 60,
    "h": 3600,
    "d": 86_400,
    "w": 7 * 86_400,
}
_SPELLINGS = {
    "": "(events?)?",
    "ms": "ms",
    "s": "s|secs?|seconds?",
    "min": "(?-i:m)|mins?|minutes?",  # a capital M could be months, or millions
    "h": "h|hrs?|hours?",
    "d": "d|days?",
    "w": "w|weeks?",
}
# Few enough digits that Decimal multiplies and divides them by 4 exactly.
_LENGTH = re.compile(r"(\d{1,13}(?:\.\d{1,12})?|\.\d{1,12}) *([A-Za-z]*)")


class Length(NamedTuple):
    amount: Decimal
    unit: str = ""
    """Empty for a count of events."""

    @property
    def size(self) -> Fraction:
        """In events, or in seconds."""
        return Fraction(self.amount) * _SECONDS.get(self.unit, 1)

    def __str__(self) -> str:
        return f"{self.amount.normalize():f}{self.unit}"


def parse_length(given: object, flag: str) -> Length:
    match = _LENGTH.fullmatch(str(given).strip())
    units = [unit for unit, form in _SPELLINGS.items() if match and re.fullmatch(form, match[2], re.I)]
    if match and units:
        length = Length(Decimal(match[1]), units[0])
        if length.amount > 0 and (length.unit or length.size.denominator == 1):
            return length
    raise InputError(
        f"{flag} takes a whole number of events, such as 5000, or a duration in ms, s, min, h, d or w, "
        f"such as 7d or 1.5h. It must be above 0, and cannot be {given!r}."
    )


def rough_duration(seconds: Fraction) -> str:
    """To three digits, in the largest unit that it fills."""
    unit = next((unit for unit in ("d", "h", "min") if seconds >= _SECONDS[unit]), "s")
    return str(Length(Decimal(f"{float(seconds / _SECONDS[unit]):.3g}"), unit))
