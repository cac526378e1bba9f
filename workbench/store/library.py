"""The profiles that the app can open: those that ship with it, and those under DGNN_HOME."""

import functools
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args

import streamlit as st

from engine.errors import InputError
from engine.profile.legible import legible
from engine.profile.profile import AnyProfile, Profile, load_profile, profile_kind
from engine.util.files import home
from workbench.jobs.job import Request, find_job

RECORDED = Path(__file__).resolve().parent.parent / "recorded"
UPLOADED = "uploaded-"
"""Starts the name of each file that was uploaded."""

Kind = TypeVar("Kind", bound=AnyProfile)


@dataclass(frozen=True)
class Entry(Generic[Kind]):
    kind: type[Kind]
    path: Path
    origin: Literal["recorded", "measured", "copied", "uploaded"]
    """Shipped with the app; made by one of its jobs; put in the folder by hand; or sent from a browser."""
    request: Request | None = None
    incomplete: bool = False
    """Its job was cancelled or failed, and saved the runs that had finished."""

    @property
    def stem(self) -> str:
        """Names its downloads and its widgets."""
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
    def title(self) -> str:
        """For a picker, which has no badge to say where a bare file came from."""
        name = self.name
        return f"{self.origin.capitalize()}: {name}" if name == legible(self.path.name) else name

    @property
    def name(self) -> str:
        """The one that the user gave it, or else its job's or its file's."""
        with suppress(OSError):
            if name := self.name_file.read_text(encoding="utf-8", errors="replace").strip():
                return name
        if self.request is None:
            return legible(self.path.name)
        made = datetime.fromtimestamp(modified_ns(self.path) / 1e9)
        return f"{made:%d %b %H:%M:%S} · {'part of ' * self.incomplete}{self.request.title}"

    def load(self) -> Kind:
        profile = _load(bytes(self.path), modified_ns(self.path))
        if not isinstance(profile, self.kind):
            raise InputError(
                f"{self.path} has just been replaced by another kind of profile. Reload the page."
            )
        return profile


def profile_path(job_id: str) -> Path:
    return home("profiles") / f"{job_id}.dgnn"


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
    found = [Entry(_kind(path) or Profile, path, "recorded") for path in sorted(RECORDED.glob("*.dgnn"))]
    # A leading dot marks a file that is still being written.
    saved = [path for path in home("profiles").glob("[!.]*.dgnn") if path.is_file()]
    for path in sorted(saved, key=modified_ns, reverse=True):
        kind = _kind(path) or Profile
        if job := find_job(path.stem):
            # A job whose supervisor was killed has no exit code, and its command still saves.
            incomplete = job.exit_code != 0 and job.state in ("failed", "cancelled")
            found.append(Entry(kind, path, "measured", job.request, incomplete))
        else:
            found.append(Entry(kind, path, "uploaded" if path.name.startswith(UPLOADED) else "copied"))
    return {entry.key: entry for entry in found}


def entries(kind: type[Kind]) -> dict[str, Entry[Kind]]:
    """Those of one kind. A file that cannot be read is listed on every page, which says why if picked."""
    return {
        key: replace(entry, kind=kind)
        for key, entry in all_entries().items()
        if _kind(entry.path) in (kind, None)
    }


def titles(known: Mapping[str, Entry[Any]]) -> dict[str, str]:
    """Key → a title that no other has, since a picker tells its options apart by their text."""
    taken: dict[str, str] = {}
    for key, entry in known.items():
        title = entry.title
        numbered = (f"{title} ({number})" if number > 1 else title for number in count(1))
        taken[next(each for each in numbered if each not in taken)] = key
    return {key: title for title, key in taken.items()}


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
