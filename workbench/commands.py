"""Spells choices as arguments of `dgnn`."""

from collections.abc import Mapping
from typing import Any

from engine.config import flag


def flags(options: Mapping[str, Any]) -> list[str]:
    """Each value is joined to its flag, so that none can be taken for another flag."""
    arguments = []
    for name, value in options.items():
        if value is True:
            arguments.append(flag(name))
        elif value is not None and value is not False:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            arguments.append(f"{flag(name)}={text}")
    return arguments
