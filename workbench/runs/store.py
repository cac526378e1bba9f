"""Names, adds and deletes saved results."""

import filecmp
import shutil
from typing import Any

from engine.analysis.contents import read_contents
from engine.errors import InputError
from engine.profile.profile import load_profile
from engine.util.files import checkpoints_beside, home, replacing
from workbench.jobs.job import find_job, new_id
from workbench.store.library import UPLOADED, Entry, all_entries, profile_path

NAME_LIMIT = 120


def rename(entry: Entry[Any], name: str) -> None:
    """An empty name brings back the automatic one."""
    file = entry.name_file
    home("names/recorded")
    with replacing(file) as scratch:
        scratch.write_text(" ".join(name.split())[:NAME_LIMIT], encoding="utf-8", errors="replace")


def delete(entry: Entry[Any]) -> None:
    if entry.origin == "recorded":
        raise InputError(f"{entry.name} ships with the workbench, so it cannot be deleted.")
    job = find_job(entry.key)
    if job is not None and job.active:
        raise InputError(f"The job that makes {entry.name} is still running. Wait for it, or cancel it.")
    try:
        entry.path.unlink(missing_ok=True)
        entry.name_file.unlink(missing_ok=True)
        for folder in (checkpoints_beside(entry.path), entry.models):
            shutil.rmtree(folder, ignore_errors=True)
        if job is not None:
            shutil.rmtree(job.folder)
    except OSError as error:
        raise InputError(f"Cannot delete {error.filename}: {error.strerror}. Delete it by hand.") from error


def add(file_name: str, data: bytes) -> Entry[Any]:
    """Keep an upload, if all of it can be read. `file_name` is only for messages."""
    path = profile_path(UPLOADED + new_id())
    with replacing(path) as scratch:
        scratch.write_bytes(data)
        try:
            load_profile(scratch)
            read_contents(scratch)
        except InputError as error:
            raise InputError(str(error).replace(str(scratch), file_name)) from error
        for entry in all_entries().values():
            if filecmp.cmp(scratch, entry.path, shallow=False):
                raise InputError(f"{file_name} is already here, as “{entry.name}”.")
    return all_entries()[path.stem]
