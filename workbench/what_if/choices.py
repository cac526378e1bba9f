"""The strategies that the page offers: built in, saved, held by the result, and edited but not saved."""

import dataclasses
from contextlib import suppress
from dataclasses import dataclass

from engine.config import RunConfig
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.strategies.named import AUTO, STRATEGIES, named_strategy, refusal, strategy_of
from engine.strategies.strategy import Strategy
from workbench.store.own_strategies import Saved, as_toml, drafts, saved_strategies


@dataclass(frozen=True)
class Choice:
    key: str
    """What the URL calls it."""
    title: str
    given: str
    """What the engine takes: a name, or TOML."""
    saved: Saved | None = None
    draft: Saved | None = None

    @property
    def is_own(self) -> bool:
        return self.given != self.key

    @property
    def parsed(self) -> Strategy | None:
        with suppress(InputError):
            return named_strategy(self.given)
        return None

    def fit(self, config: RunConfig, depth: int | None, workers: int | None) -> Strategy | InputError:
        """As it would run in place of `config`'s, or why it cannot."""
        if self.saved and self.saved.problem:
            return InputError(self.saved.problem)
        changed = {"strategy": self.given, "depth": depth, "workers": workers or config.workers}
        try:
            return strategy_of(dataclasses.replace(config, **changed))  # type: ignore[arg-type]
        except InputError as error:
            return error

    @property
    def text(self) -> str:
        """A built-in one comes under a name that a user's may have."""
        if self.is_own:
            return self.given
        return dataclasses.replace(named_strategy(self.given), name=f"my-{self.given}").to_toml()


def choices(profile: Profile, stateless: bool) -> dict[str, Choice]:
    found = [
        Choice(name, name + " (inexact)" * (not strategy.exact), name)
        for name, strategy in {**STRATEGIES, AUTO.name: AUTO}.items()
        if not refusal(strategy, stateless)
    ]
    found += [
        Choice(file, file + " (cannot run)" * bool(saved.problem), as_toml(saved.text), saved)
        for file, saved in saved_strategies().items()
    ]
    held = {run.config.strategy: run.strategy for run in profile.runs if "\n" in run.config.strategy}
    for number, (text, name) in enumerate(held.items(), 1):
        found.append(Choice(f"held-{number}", f"{name} (no. {number} in this result)", text))
    for number, (key, draft) in enumerate(drafts().items(), 1):
        name = draft.strategy.name if draft.strategy else "cannot run"
        found.append(Choice(key, f"Unsaved edit {number}: {name}", as_toml(draft.text), draft=draft))
    return {choice.key: choice for choice in found}
