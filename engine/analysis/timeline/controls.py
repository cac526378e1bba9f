"""A change of one option, and its wording for whoever could make it: at the command line, or in the app."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from engine.util.options import flag

_NEED_A_GPU = ("device", "placement", "precision", "replay")


class Change(NamedTuple):
    """Sets `option` to `value`, or else moves it in a `direction`, such as "a larger" or "fewer"."""

    option: str
    value: str | int | None = None
    direction: str = ""


@dataclass(frozen=True)
class Controls:
    """What the reader can change."""

    has_gpu: bool
    labels: Mapping[str, str] | None = None
    """Option → its control in the app's sidebar. `None` at the command line, where each has a flag."""

    def allow(self, change: Change) -> bool:
        offered = self.labels is None or change.option in self.labels
        return offered and (self.has_gpu or change.option not in _NEED_A_GPU)

    def phrase(self, change: Change) -> str:
        """A noun phrase, such as "--depth 2", or "“2” under Depths in the sidebar"."""
        option, value, direction = change
        if self.labels is None:
            return f"{direction} {flag(option)}" if direction else f"{flag(option)} {value}"
        value = "GPU" if value == "cuda" else value
        return f"{direction or f'“{value}” under'} {self.labels[option]} in the sidebar"
