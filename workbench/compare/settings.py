"""The settings that a result was measured with, from which the sidebar starts."""

import dataclasses
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from engine.analysis.compare.repeat import split_command
from engine.config import MeasureConfig, RunConfig
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.util.options import flag
from workbench.store.library import Entry
from workbench.widgets import place, url
from workbench.widgets.fields import number_field

ONE_VALUE = ("batch_size", "window", "stride", "snapshots", "horizon", "cache", "steps")
"""Their fields take one value, where a command may have listed several."""
_OPTIONS = {
    flag(spec.name): spec for options in (RunConfig, MeasureConfig) for spec in dataclasses.fields(options)
}


@dataclass(frozen=True)
class Settings:
    asked: dict[str, list[Any]] = field(default_factory=dict)
    """Each option that was given, with its values."""
    own_strategies: list[str] = field(default_factory=list)
    """As TOML."""

    def one(self, name: str, default: Any) -> Any:
        """For a field that takes one value. Where several were compared it starts empty."""
        values = self.asked.get(name, [default])
        return values[0] if len(values) == 1 else None


def setting_field(settings: Settings, name: str, label: str, **keywords: Any) -> Any:
    options = MeasureConfig if name in MeasureConfig.names() else RunConfig
    if len(asked := settings.asked.get(name, ())) > 1:
        keywords["placeholder"] = ", ".join(map(str, asked))
    return number_field(options, name, label, value=settings.one(name, getattr(options, name)), **keywords)


def read_settings(entry: Entry[Profile] | None) -> Settings:
    """The command says what was asked for, where a run holds what `auto` and the defaults came to.

    It may be anyone's, so only known options are taken from it, and each is checked as if it were typed.
    """
    # The recording that greets a new user is of a GPU, and would make their first run a long one.
    if entry is None or (entry.origin == "recorded" and entry.key not in url.get_all(place.PROFILE)):
        return Settings()
    try:
        profile = entry.load()
        arguments = split_command(profile.command)
    except InputError:
        return Settings()
    asked = {}
    for name, _, text in (argument.partition("=") for argument in arguments):
        with suppress(KeyError, ValueError):
            spec = _OPTIONS[name.replace("--no-", "--", 1)]
            kind, limits = spec.metadata["kind"], spec.metadata["limits"]
            values = [not name.startswith("--no-")] if kind is bool else list(map(kind, text.split(",")))
            if not limits or all(limits[0] <= value <= limits[1] for value in values):
                asked[spec.name] = values
    asked["device"] = ["cuda" if any(run.config.device != "cpu" for run in profile.runs) else "cpu"]
    texts = dict.fromkeys(run.config.strategy for run in profile.runs)
    return Settings(asked, [text for text in texts if "\n" in text])
