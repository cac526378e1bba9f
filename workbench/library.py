"""The profiles that the app can open: those that ship with it, and those under DGNN_HOME."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

import streamlit as st

from engine.errors import InputError
from engine.files import home
from engine.trace.profile import Profile, load_profile
from engine.trace.run import Run
from workbench.jobs import Request, find_job

RECORDED = Path(__file__).resolve().parent / "recorded"


@dataclass(frozen=True)
class Entry:
    path: Path
    origin: Literal["recorded", "measured", "copied"]
    """Shipped with the app; made by one of its jobs; or put in the folder by hand, from anywhere."""
    request: Request | None = None

    @property
    def title(self) -> str:
        if self.request is None:
            return f"{self.origin.capitalize()}: {self.path.name}"
        return f"{datetime.fromtimestamp(self.path.stat().st_mtime):%d %b %H:%M:%S} · {self.request.title}"

    def load(self) -> Profile:
        return _load(self.path, self.path.stat().st_mtime_ns)


def profile_path(job_id: str) -> Path:
    return home("profiles") / f"{job_id}.dgnn"


def entries() -> dict[str, Entry]:
    """By the key that a URL gives: the recorded profiles, then the rest, newest first."""
    found = {f"recorded/{path.stem}": Entry(path, "recorded") for path in sorted(RECORDED.glob("*.dgnn"))}
    # A leading dot marks a file that is still being written.
    saved = [path for path in home("profiles").glob("[!.]*.dgnn") if path.is_file()]
    for path in sorted(saved, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        job = find_job(path.stem)
        found[path.stem] = Entry(path, "copied") if job is None else Entry(path, "measured", job.request)
    return found


def recent_runs(profiles: int = 3) -> list[Run]:
    """The runs of the last few comparisons on this machine."""
    runs = []
    for entry in [entry for entry in entries().values() if entry.origin == "measured"][:profiles]:
        try:
            runs += entry.load().runs
        except InputError:
            continue  # the page says why, if the user picks it
    return runs


@st.cache_resource(max_entries=8, show_spinner=False)
def _load(path: Path, modified_ns: int) -> Profile:
    return load_profile(path)
