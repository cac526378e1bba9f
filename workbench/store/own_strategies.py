"""The user's own strategies: the TOML files in DGNN_HOME/strategies."""

import hashlib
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
    data = strategy.encode(errors="replace")
    folder = home(f"jobs/strategies/{hashlib.sha256(data).hexdigest()[:16]}")
    path = folder / f"{named_strategy(strategy).name}.toml"
    if "," in str(path):
        raise InputError(f"A list of strategies cannot name {path}. Set DGNN_HOME to a path with no comma.")
    if not path.is_file():
        with replacing(path) as scratch:
            scratch.write_bytes(data)
    return str(path)


def _lock() -> FileLock:
    return FileLock(home("strategies") / ".lock")


def _read(path: Path) -> Saved:
    text = ""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        text = as_toml(data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
        if len(data) > _MAX_BYTES:
            raise InputError(f"It is longer than {_MAX_BYTES:,} bytes, and only that much is shown.")
        return Saved(path, text, parse_strategy(text), None)
    except OSError as error:
        return Saved(path, text, None, f"It cannot be read: {error.strerror}.")
    except InputError as error:
        return Saved(path, text, None, str(error))
