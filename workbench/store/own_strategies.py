"""The user's own strategies: the TOML files in DGNN_HOME/strategies, and their unsaved edits."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from engine.config import RunConfig
from engine.errors import InputError
from engine.strategies.named import named_strategy, strategy_of
from engine.strategies.own import is_own
from engine.strategies.strategy import Strategy
from engine.util.files import home, replacing

_MAX_BYTES = 2**16
_DRAFTS = "strategies/drafts"


@dataclass(frozen=True)
class Saved:
    path: Path
    text: str
    strategy: Strategy | None
    problem: str | None
    """Why it cannot run, where there is no `strategy`."""


def as_toml(text: str) -> str:
    """The engine takes text with no line break for a name or a path."""
    return text if text.endswith("\n") else text + "\n"


def parse_strategy(text: str) -> Strategy:
    return strategy_of(RunConfig(strategy=as_toml(text)))


def saved_strategies() -> dict[str, Saved]:
    """By file name, broken ones included. A leading dot marks a file that is still being written."""
    return {
        path.name: _read(path) for path in sorted(home("strategies").glob("[!.]*.toml")) if path.is_file()
    }


def drafts() -> dict[str, Saved]:
    """The unsaved edits by name, oldest first. On disk they outlast a reload, and a change of result."""
    paths = sorted(home(_DRAFTS).glob("draft-*.toml"))
    return {path.stem: _read(path) for path in paths if path.is_file()}


def keep_draft(text: str, name: str | None = None) -> str:
    """Keep it in place of the draft of that name, or else as a new one. Return its name."""
    same = (key for key, each in drafts().items() if each.text == as_toml(text))
    name = name or next(same, f"draft-{time.time_ns():x}")
    with replacing(home(_DRAFTS) / f"{name}.toml") as scratch:
        scratch.write_text(as_toml(text), encoding="utf-8", errors="replace")
    return name


def place_of(text: str) -> Path:
    """The file that holds the strategy of this name, or that will."""
    name = parse_strategy(text).name
    path = home("strategies") / f"{name}.toml"
    holders = (
        each.path for each in saved_strategies().values() if each.strategy and each.strategy.name == name
    )
    return path if path.exists() else next(holders, path)


def text_at(path: Path) -> str | None:
    return _read(path).text if path.exists() else None


def save(text: str, over: str | None = None) -> Path:
    """A file with other text is replaced only if that is `over`, which the user has seen and given up."""
    with _lock():
        path, text = place_of(text), as_toml(text)
        if text_at(path) not in (None, text, over):
            raise InputError(
                f"{path.name} holds other text, so yours was not saved. Rename yours, or replace that one."
            )
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return path


def delete(saved: Saved) -> None:
    with _lock():
        if text_at(saved.path) not in (None, saved.text):
            raise InputError(f"{saved.path.name} has just changed, so it was not deleted. Look at it again.")
        try:
            saved.path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot delete {saved.path}: {error.strerror}.") from error


def job_argument(strategy: str) -> str:
    """What a job's `--strategy` takes, for a name or for TOML. That gets a copy which no edit can change."""
    if not is_own(strategy):
        return strategy
    if "\n" not in strategy:  # a profile may be anyone's, and so may not name a file to read
        raise InputError("This run names its strategy's file, and does not hold it.")
    if "," in str(path := copy_of(strategy)):
        raise InputError(f"A list of strategies cannot name {path}. Set DGNN_HOME to a path with no comma.")
    return str(path)


def copy_of(text: str) -> Path:
    """A file that holds this strategy for good, so that a command can name it."""
    data = text.encode(errors="replace")
    folder = home(f"jobs/strategies/{hashlib.sha256(data).hexdigest()[:16]}")
    path = folder / f"{named_strategy(text).name}.toml"
    if not path.is_file():
        with replacing(path) as scratch:
            scratch.write_bytes(data)
    return path


def _lock() -> FileLock:
    return FileLock(home("strategies") / ".lock")


def _read(path: Path) -> Saved:
    text = ""
    whole = path.parent == home(_DRAFTS)  # a draft is what the user typed, and no part of that may be lost
    try:
        with path.open("rb") as file:
            data = file.read(-1 if whole else _MAX_BYTES + 1)
        text = as_toml(data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
        if len(data) > _MAX_BYTES and not whole:
            raise InputError(f"It is longer than {_MAX_BYTES:,} bytes, and only that much is shown.")
        return Saved(path, text, parse_strategy(text), None)
    except OSError as error:
        return Saved(path, text, None, f"It cannot be read: {error.strerror}.")
    except InputError as error:
        return Saved(path, text, None, str(error))
