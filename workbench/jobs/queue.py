"""A queue of jobs for each machine, as empty files named MACHINE.NUMBER.JOB.

One lock, held while a job runs, would not do: it keeps no order, and cannot say who waits.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from engine.util.files import home


@contextmanager
def standing_in_line(machine: str, job_id: str, is_active: Callable[[str], bool]) -> Iterator[None]:
    """Once inside, no job can come to stand before this one."""
    with ExitStack() as joining:
        with suppress(OSError):  # NFS may offer no locks, and only jobs that come at one instant need it
            joining.enter_context(FileLock(home("queue") / ".lock"))
        number = 1
        for ticket in _list_tickets(machine):
            _, taken, other = ticket.name.split(".")
            number = int(taken) + 1
            if not is_active(other):  # it was killed
                ticket.unlink(missing_ok=True)
        (own := home("queue") / f"{machine}.{number:012}.{job_id}").touch()
    try:
        yield
    finally:
        own.unlink(missing_ok=True)


def list_ids(machine: str) -> list[str]:
    """First come first. A job that was killed is still among them."""
    return [ticket.suffix[1:] for ticket in _list_tickets(machine)]


def _list_tickets(machine: str) -> list[Path]:
    return sorted(home("queue").glob(f"{machine}.*"))
