"""Profiles a program with no change to its code."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import DgnnError, InputError
from engine.interop.nsight import shell_line
from engine.measure import probe
from engine.measure.child import Child
from engine.measure.probe.findings import Settings, count_complete, read_findings
from engine.measure.probed import WARMUP, build_recorded, choose_processes, make_settings
from engine.profile.database import profile_path
from engine.profile.legible import legible
from engine.profile.trace_profile import TraceProfile

_STARTUP = Path(probe.__file__).with_name("startup")
_FLAG = re.compile(r"(-[A-Za-z]|--[A-Za-z][\w-]{0,40})(?:=(.*))?", re.DOTALL)
_SECRET = re.compile(r"key|token|secret|pass|pwd|auth|cred|pin$|^-p$", re.IGNORECASE)
_HARMLESS = re.compile(r"-?\d{0,7}\.?\d{1,7}(e-?\d+)?|true|false|cpu|cuda(:\d+)?", re.IGNORECASE)
_PROGRAM = re.compile(r"[\w.-]+\.(py|sh)|python[\d.]*|torchrun")


@dataclass(frozen=True)
class Recording:
    returncode: int
    """The program's, as `subprocess` gives it: negative if a signal ended it."""
    profile: TraceProfile | None
    problem: str | None
    """Why there is no profile."""


def record_command(
    command: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    warmup: int = WARMUP,
    steps: int | None = None,
    stdout: int | None = None,
    on_saved: Callable[[TraceProfile], None] = lambda _: None,
) -> Recording:
    """Run a PyTorch program to its end, and save a profile of some of its steps as soon as it has taken them.

    By default that is 20 steps, or fewer if they are slow. `stdout` is as `subprocess` takes it.
    """
    if isinstance(command, str) or not command:
        raise InputError('Give the command as a list of words, such as ["python", "train.py"].')
    words = [os.fspath(word) for word in command]
    path = profile_path(out).absolute()
    with tempfile.TemporaryDirectory(prefix="dgnn-", ignore_cleanup_errors=True) as folder:
        settings = make_settings(folder, warmup, steps)
        search = os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH"))))
        environment = os.environ | settings.to_environment() | {"PYTHONPATH": search}

        def save() -> tuple[TraceProfile | None, str | None]:
            try:
                profile = _build(settings, words, path)
                profile.save(path)
            except DgnnError as error:  # the program is not to be stopped for it
                return None, str(error)
            on_saved(profile)
            return profile, None

        with Child(words, environment, stdout) as child:
            saved = None
            while child.wait() is None:
                if saved is None and count_complete(folder) and _is_whole(settings):
                    saved = save()
            if saved is None:
                child.wait_for_orphans([each.pid for each in read_findings(folder) if not each.has_ended])
                saved = save()
            return Recording(child.returncode, *saved)


def _is_whole(settings: Settings) -> bool:
    """Ranks that share a GPU may each claim a machine of their own, so any that is stepping is waited for."""
    found = choose_processes(settings)
    ranks = (each for each in read_findings(settings.folder) if each.rank is not None and each.steps)
    is_waiting = any(not (each.is_complete or each.has_ended) for each in ranks)
    return not is_waiting and sum(each.is_complete for each in found) >= found[0].local_ranks


def _build(settings: Settings, words: list[str], path: Path) -> TraceProfile:
    if not (found := choose_processes(settings)):
        failure = settings.read_failure()
        raise InputError(
            f"Nothing was recorded, since the profiler could not start: {failure}"
            if failure
            else "Nothing was recorded, since no Python that the command started imported torch. It must be "
            "Python 3.10 or later, on this machine, and heed PYTHONPATH, which -I, -E and containers do not."
        )
    name = legible(path.name)
    options = ["--warmup", str(settings.warmup)] * (settings.warmup != WARMUP)
    options += ["--steps", str(settings.steps)] * (settings.steps is not None)
    command = shell_line(["dgnn", "record", "--out", name, *options, "--", *redact_command(words)])
    return build_recorded(settings, found, name.removesuffix(".dgnn"), command)


def redact_command(words: list[str]) -> list[str]:
    """Keep programs, flags and numbers. Any other word may be a path, a host's name or a secret."""

    def redact(word: str, flag: str) -> str:
        if _SECRET.search(flag):
            return "…"
        if _PROGRAM.fullmatch(Path(word).name) and not re.search("[=:@]", word):
            return _shorten(word)
        if _HARMLESS.fullmatch(word):
            return word
        return word if flag == "-m" and re.fullmatch(r"[\w.]+", word) and not has_program else "…"

    kept, flag, has_program = [Path(words[0]).name], "", False
    for word in words[1:]:
        if named := _FLAG.fullmatch(word):
            kept.append(word if named[2] is None else f"{named[1]}={redact(named[2], named[1])}")
        else:
            kept.append(redact(word, flag))
            has_program |= flag == "-m" or word.endswith((".py", ".sh"))
        flag = word if named and named[2] is None else ""
    return list(map(legible, kept))


def _shorten(word: str) -> str:
    path = Path(word)
    is_inside = not path.is_absolute() and ".." not in path.parts and Path.cwd() not in Path.home().parents
    return word if is_inside else path.name
