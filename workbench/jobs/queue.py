"""A queue of jobs for each machine, as empty files named MACHINE.NUMBER.JOB.

It takes no lock: a shared file system may offer none, and a dead job could not give one back.
"""

from pathlib import Path

from engine.util.files import home


def join(machine: str, job_id: str) -> None:
    """Once this returns, no job can come to stand before this one."""
    while True:
        number = 1 + max((int(ticket.name.split(".")[1]) for ticket in _tickets(machine)), default=0)
        ticket = home("queue") / f"{machine}.{number:012}.{job_id}"
        ticket.touch()
        if _tickets(machine)[-1] == ticket:
            return
        ticket.unlink()  # a job with a later ticket may have looked, seen no earlier one, and started


def leave(machine: str, job_id: str) -> None:
    for ticket in _tickets(machine):
        if ticket.suffix == f".{job_id}":
            ticket.unlink(missing_ok=True)


def queued(machine: str) -> list[str]:
    """Jobs' ids, first come first. One that was killed is still among them."""
    return [ticket.suffix[1:] for ticket in _tickets(machine)]


def _tickets(machine: str) -> list[Path]:
    return sorted(home("queue").glob(f"{machine}.{'[0-9]' * 12}.*"))
