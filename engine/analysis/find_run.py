"""Finds the run of a profile that a user means."""

from collections.abc import Sequence

from engine.errors import InputError
from engine.profile.run import Run
from engine.util.options import hint


def find_run(runs: Sequence[Run], wanted: str | int) -> Run:
    """Text is a label, or else a number from 1, as the commands print them. An integer indexes `runs`."""
    numbered = {str(number): run for number, run in enumerate(runs, start=1)}
    for name, run in [*((run.label, run) for run in runs), *numbered.items(), *enumerate(runs)]:
        if name == wanted:
            return run
    choices = "".join(f"\n  {number}. {run.label}" for number, run in numbered.items())
    ways = "numbers or labels" if isinstance(wanted, str) else "labels, or an index from 0"
    close = hint(wanted, [run.label for run in runs])
    raise InputError(f"The profile has no run {wanted!r}.{close} Give one of these {ways}:{choices}")
