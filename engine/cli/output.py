"""Results go to standard output; progress and warnings go to standard error."""

import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from engine.cli.signals import stop_if_signalled
from engine.distributed.rank import is_main_rank
from engine.errors import InputError
from engine.util.failures import finished
from engine.util.files import partial_beside
from engine.util.progress import PROGRESS_FILE_VARIABLE, Progress, throttle, write_progress

_CONTROLS = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)), "�")


class _TextConsole(Console):
    """Names from users stay text: they are neither markup nor commands to the terminal."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(text.translate(_CONTROLS), **options)


results = _TextConsole(markup=False, emoji=False, highlight=False)
messages = _TextConsole(markup=False, emoji=False, highlight=False, stderr=True)


def print_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, allow_nan=False))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        messages.print(f"Warning: {warning}", style="yellow", soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal. The app, which has none, names a file to which progress is copied."""
    file = os.environ.get(PROGRESS_FILE_VARIABLE)
    # Drawn only when told of progress: a refreshing thread would disturb timed passes.
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        console=messages,
        transient=True,
        auto_refresh=False,
        disable=not (messages.is_terminal and is_main_rank()),
    )
    task = bar.add_task("", total=1)

    @throttle
    def report(fraction: float, message: str) -> None:
        if fraction < 1:  # finished work is worth saving
            stop_if_signalled()
        bar.update(task, completed=fraction, description=message.translate(_CONTROLS), refresh=True)
        if file:
            write_progress(Path(file), fraction, message)

    bar.start()
    try:
        report(0, "Starting")
        yield report
    finally:
        with suppress(OSError):  # a closed terminal must not hide the signal that it sent
            bar.stop()


@contextmanager
def saving(save: Callable[[Path], None], out: Path | None) -> Iterator[None]:
    """Save after the block has printed. Neither a closed pipe nor a full disk then loses both copies."""
    try:
        yield
    finally:
        if out:
            _save_somewhere(save, out)
            messages.print(f"Saved {out}", soft_wrap=True)


@contextmanager
def keeping_finished(show_and_save: Callable[[Any, Path | None], None], out: Path | None) -> Iterator[None]:
    """If the block is stopped or fails, what it had measured is shown and saved first."""
    try:
        yield
    except BaseException as error:
        if profile := finished(error):
            if out and out.exists():  # which may be whole
                out = partial_beside(out)
            with suppress(OSError):  # the terminal may have gone
                show_and_save(profile, out)
        raise


def _save_somewhere(save: Callable[[Path], None], out: Path) -> None:
    try:
        save(out)
    except InputError as error:
        spare = Path(tempfile.gettempdir(), f"dgnn-{uuid.uuid4().hex[:8]}{out.suffix}")
        try:
            spare.touch(0o600, exist_ok=False)  # every account can look in that folder
            save(spare)
        except (InputError, OSError):
            with suppress(OSError):
                spare.unlink()
            raise error from None
        raise InputError(f"{error} It was saved as {spare} instead.") from error


def make_table(first: str, *figures: str) -> Table:
    columns = (Column(title, justify="right") for title in figures)
    return Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD)
