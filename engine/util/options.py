"""Options that check themselves, and their spelling on the command line."""

import dataclasses
import difflib
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from engine.errors import InputError


def option(
    default: Any,
    description: str,
    kind: type = str,
    choices: tuple[str, ...] = (),
    limits: tuple[float, float] | None = None,
    admits: Callable[[Any], bool] = lambda value: False,
) -> Any:
    """A dataclass field that carries what `Options` needs to check it and `dgnn` to offer it.

    `admits` lets in a value that is not among the `choices`.
    """
    metadata = {"help": description, "kind": kind, "choices": choices, "limits": limits, "admits": admits}
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


def flags(options: Mapping[str, Any]) -> list[str]:
    """Options as arguments of `dgnn`. Each value is joined to its flag, so none can be taken for a flag."""
    arguments = []
    for name, value in options.items():
        values = [] if value is None else as_list(name, value)
        if all(isinstance(item, bool) for item in values):
            arguments += [flag(name if on else f"no_{name}") for on in values]
        else:
            arguments.append(f"{flag(name)}={','.join(map(str, map(spell, values)))}")
    return arguments


def split_list(spec: dataclasses.Field[Any], text: str) -> list[Any]:
    """An option's values, from text that has commas between them."""
    try:
        return [spec.metadata["kind"](item.strip()) for item in text.split(",") if item.strip()]
    except ValueError:
        noun = "whole numbers" if spec.metadata["kind"] is int else "numbers"
        raise InputError(f"{flag(spec.name)} takes {noun} separated by commas, not {text!r}.") from None


def spell(value: Any) -> str | None:
    """A value, a list or a mapping, as the command line has it."""
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return None if value is None else str(value)


def as_list(name: str, value: Any) -> list[Any]:
    """An option's values, where it may have one or several."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not values:
        raise InputError(f"The list for {flag(name)} is empty. Give at least one value.")
    return values


def parse_settings(name: str, given: str | None, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults, changed by "NAME=VALUE,NAME=VALUE". A value must be of its default's type."""
    settings = dict(defaults)
    for key, _, text in (map(str.strip, item.partition("=")) for item in (given or "").split(",") if item):
        if key not in defaults:
            known = ", ".join(defaults) or "none"
            raise InputError(f"{flag(name)} has no {key!r}.{hint(key, defaults)} There are: {known}.")
        kind = type(defaults[key])
        try:
            settings[key] = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{key} in {flag(name)} takes a value like {defaults[key]!r}, not {text!r}."
            ) from None
    return settings


def hint(value: object, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(value), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def unknown(what: str, value: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    return InputError(f"Unknown {what} {value!r}.{hint(value, names)} Choose from: {', '.join(names)}.")


@dataclass(frozen=True, kw_only=True)
class Options:
    """A set of `option` fields that checks itself when it is made."""

    def __post_init__(self) -> None:
        for spec in dataclasses.fields(self):
            value = getattr(self, spec.name)
            if value is not None or spec.default is not None:
                object.__setattr__(self, spec.name, _check(spec.name, value, spec.metadata))

    @classmethod
    def names(cls) -> list[str]:
        return [spec.name for spec in dataclasses.fields(cls)]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Build from a user's keywords, naming any that is misspelt."""
        for name in options:
            if name not in cls.names():
                raise unknown("option", name, cls.names())
        return cls(**options)

    @classmethod
    def take(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Remove those of a user's keywords that belong to this set."""
        return {name: options.pop(name) for name in cls.names() if name in options}


def _check(name: str, value: Any, metadata: Mapping[str, Any]) -> Any:
    kind, choices, limits = metadata["kind"], metadata["choices"], metadata["limits"]
    if choices:
        if isinstance(value, bool) and "on" in choices:
            return "on" if value else "off"
        if value not in choices and not metadata["admits"](value):
            raise unknown(name, value, choices)
    if kind in (int, float):
        wanted: Any = numbers.Integral if kind is int else numbers.Real
        low, high = limits or (-math.inf, math.inf)
        if isinstance(value, bool) or not isinstance(value, wanted) or not low <= value <= high:
            noun = "a whole number" if kind is int else "a number"
            raise InputError(f"{flag(name)} must be {noun} from {low:,} to {high:,}, not {value!r}.")
        return kind(value)
    return value
