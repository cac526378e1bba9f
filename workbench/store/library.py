"""The profiles that the app can open: those that ship with it, and those under DGNN_HOME."""

import functools
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args

import streamlit as st

from engine.analysis.contents import Contents, read_contents
from engine.analysis.naming import Traits, tell_apart
from engine.errors import InputError
from engine.profile.legible import legible
from engine.profile.profile import AnyProfile, Profile, load_profile, profile_kind
from engine.util.files import home
from workbench.jobs.job import EXIT_CODE, Request, find_job

RECORDED = Path(__file__).resolve().parent.parent / "recorded"
UPLOADED = "uploaded-"
"""Starts the name of each file that was uploaded."""

Kind = TypeVar("Kind", bound=AnyProfile)
Files = tuple[tuple[str, int, int, int], ...]
"""Each one's name, time, size and inode."""


@dataclass(frozen=True)
class Entry(Generic[Kind]):
    kind: type[Kind]
    path: Path
    origin: Literal["recorded", "measured", "copied", "uploaded"]
    """Shipped with the app; made by one of its jobs; put in the folder by hand; or sent from a browser."""
    request: Request | None = None
    incomplete: bool = False
    """Its job was cancelled or failed, and saved the runs that had finished."""
    name: str = ""
    """The user's, or else one for its graph, model and settings. No other result has it."""

    @property
    def stem(self) -> str:
        """Names its widgets."""
        return legible(self.path.stem)

    @property
    def key(self) -> str:
        """What a URL calls it."""
        return f"recorded/{self.stem}" if self.origin == "recorded" else self.stem

    @property
    def name_file(self) -> Path:
        """A name is kept apart from its profile, which is never rewritten."""
        return home("names") / f"{self.key}.txt"

    @property
    def models(self) -> Path:
        """Where an evaluation's job keeps its forecasters."""
        return models_beside(self.path)

    @property
    def title(self) -> str:
        """For a picker, which has no badge to say that it is not the user's own."""
        return self.name + " (recorded elsewhere)" * (self.origin == "recorded")

    @property
    def contents(self) -> Contents | str:
        """What it holds, or else why it cannot be read."""
        return _read_contents(self.path, modified_ns(self.path))

    def load(self) -> Kind:
        profile = _load(bytes(self.path), modified_ns(self.path))
        if not isinstance(profile, self.kind):
            raise InputError(
                f"{self.path} has just been replaced by another kind of profile. Reload the page."
            )
        return profile


def profile_path(job_id: str) -> Path:
    return home("profiles") / f"{job_id}.dgnn"


def models_beside(profile: Path) -> Path:
    return profile.with_name(f"{profile.name}.models")


def modified_ns(path: Path) -> int:
    """0 for a file that another tab or machine has just deleted. Reading it then says so."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def all_entries() -> dict[str, Entry[Any]]:
    """By the key that a URL gives: the recorded profiles, then the rest, newest first.

    A file that cannot be read is taken for a comparison. Loading it says what is wrong.
    """
    jobs = os.fspath(home("jobs"))
    saved = _scan(home("profiles"), ".dgnn")
    endings = tuple(_mark_ending(jobs, file.removesuffix(".dgnn")) for file, *_ in saved)
    names = (_scan(folder := home("names"), ".txt"), _scan(folder / "recorded", ".txt"))
    return dict(_list_entries(RECORDED, _scan(RECORDED, ".dgnn"), home("profiles"), saved, (endings, names)))


def entries(kind: type[Kind]) -> dict[str, Entry[Kind]]:
    """Those of one kind. A file that cannot be read is listed on every page, which says why if picked."""
    return {
        key: replace(entry, kind=kind)
        for key, entry in all_entries().items()
        if _kind(entry.path) in (kind, None)
    }


def _scan(folder: Path, suffix: str) -> Files:
    found = []
    with suppress(OSError), os.scandir(folder) as files:
        # A leading dot marks a file that is still being written.
        for file in (file for file in files if file.name.endswith(suffix) and file.name[0] != "."):
            with suppress(OSError):
                if file.is_file():
                    status = file.stat()
                    found.append((file.name, status.st_mtime_ns, status.st_size, status.st_ino))
    return tuple(sorted(found))


def _mark_ending(jobs: str, job_id: str) -> object:
    """It changes when the job's state does, and costs little for one that has ended."""
    if os.path.lexists(f"{jobs}/{job_id}/{EXIT_CODE}"):
        return True
    job = find_job(job_id) if os.path.lexists(f"{jobs}/{job_id}") else None
    return job and job.state


@functools.lru_cache(maxsize=2)  # a page asks once for each of its links
def _list_entries(
    shipped_in: Path, shipped: Files, saved_in: Path, saved: Files, version: object
) -> dict[str, Entry[Any]]:
    paths = [shipped_in / name for name, *_ in shipped]
    found = [Entry(_kind(path) or Profile, path, "recorded") for path in paths]
    for name, *_ in sorted(saved, key=lambda file: file[1], reverse=True):
        kind = _kind(path := saved_in / name) or Profile
        if job := find_job(path.stem):
            # A job whose supervisor was killed has no exit code, and its command still saves.
            # One that has a code is judged by it alone, since this list is kept from that moment on.
            incomplete = not job.active if job.exit_code is None else job.exit_code != 0
            found.append(Entry(kind, path, "measured", job.request, incomplete))
        else:
            found.append(Entry(kind, path, "uploaded" if name.startswith(UPLOADED) else "copied"))
    oldest_first = [*found[: len(paths)], *reversed(found[len(paths) :])]
    names = tell_apart({entry.key: _find_traits(entry) for entry in oldest_first})
    return {entry.key: replace(entry, name=names[entry.key]) for entry in found}


def _find_traits(entry: Entry[Any]) -> Traits:
    with suppress(OSError):
        if given := entry.name_file.read_text(encoding="utf-8", errors="replace").strip():
            return Traits(given)
    if isinstance(held := entry.contents, str):
        return Traits(legible(entry.path.name))
    check = "check of a prediction for " * bool(entry.request and entry.request.checks)
    return replace(held.traits, name=check + held.traits.name + ", incomplete" * entry.incomplete)


@functools.lru_cache(maxsize=4096)
def _read_contents(path: Path, modified: int) -> Contents | str:
    try:
        return legible(read_contents(path))
    except InputError as error:
        return str(error)


def _kind(path: Path) -> type[AnyProfile] | None:
    name = _kind_of(path, modified_ns(path))
    return next((kind for kind in get_args(AnyProfile) if kind.kind == name), None)


@functools.lru_cache(maxsize=4096)
def _kind_of(path: Path, modified: int) -> str | None:
    try:
        return profile_kind(path)
    except InputError:
        return None


@st.cache_resource(max_entries=8, show_spinner=False)
def _load(path: bytes, modified: int) -> AnyProfile:
    """Streamlit cannot hash a path that is not UTF-8."""
    return legible(load_profile(os.fsdecode(path)))
