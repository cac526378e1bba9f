"""The profiles that the app can open: those that ship with it, and those under DGNN_HOME."""

import functools
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Generic, Literal, TypeVar

import streamlit as st

from engine.errors import InputError
from engine.files import home
from engine.trace.profile import AnyProfile, Profile, load_profile, profile_kind
from engine.trace.run import Run
from workbench.jobs import Request, find_job

RECORDED = Path(__file__).resolve().parent / "recorded"

Kind = TypeVar("Kind", bound=AnyProfile)


@dataclass(frozen=True)
class Entry(Generic[Kind]):
    kind: type[Kind]
    path: Path
    origin: Literal["recorded", "measured", "copied"]
    """Shipped with the app; made by one of its jobs; or put in the folder by hand, from anywhere."""
    request: Request | None = None

    @property
    def title(self) -> str:
        if self.request is None:
            return f"{self.origin.capitalize()}: {self.path.name}"
        return f"{datetime.fromtimestamp(self.path.stat().st_mtime):%d %b %H:%M:%S} · {self.request.title}"

    def load(self) -> Kind:
        profile = _load(self.path, self.path.stat().st_mtime_ns)
        if not isinstance(profile, self.kind):
            raise InputError(
                f"{self.path} has just been replaced by another kind of profile. Reload the page."
            )
        return profile


def profile_path(job_id: str) -> Path:
    return home("profiles") / f"{job_id}.dgnn"


def entries(kind: type[Kind]) -> dict[str, Entry[Kind]]:
    """By the key that a URL gives: the recorded profiles, then the rest, newest first."""
    recorded = sorted(RECORDED.glob("*.dgnn"))
    found = {f"recorded/{path.stem}": Entry(kind, path, "recorded") for path in recorded}
    # A leading dot marks a file that is still being written.
    saved = [path for path in home("profiles").glob("[!.]*.dgnn") if path.is_file()]
    for path in sorted(saved, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        job = find_job(path.stem)
        found[path.stem] = Entry(kind, path, "measured", job.request) if job else Entry(kind, path, "copied")
    # A file that cannot be read is listed on every page, which says why if the user picks it.
    return {
        key: entry
        for key, entry in found.items()
        if _kind_of(entry.path, entry.path.stat().st_mtime_ns) in (kind.kind, None)
    }


def recent_runs(profiles: int = 3) -> list[Run]:
    """The runs of the last few comparisons on this machine."""
    runs = []
    for entry in [entry for entry in entries(Profile).values() if entry.origin == "measured"][:profiles]:
        try:
            runs += entry.load().runs
        except InputError:
            continue  # the page says why, if the user picks it
    return runs


@functools.lru_cache(maxsize=4096)
def _kind_of(path: Path, modified_ns: int) -> str | None:
    try:
        return profile_kind(path)
    except InputError:
        return None


@st.cache_resource(max_entries=8, show_spinner=False)
def _load(path: Path, modified_ns: int) -> AnyProfile:
    return load_profile(path)
