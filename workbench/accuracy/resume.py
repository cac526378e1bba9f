"""Goes on with an evaluation whose job was cancelled or failed."""

import dataclasses
from contextlib import suppress

import streamlit as st

from engine.util.files import checkpoints_beside
from engine.util.options import flags
from workbench.jobs.job import new_id
from workbench.store.library import Entry, profile_path
from workbench.widgets.job_status import launch, why_busy


def resume_button(entry: Entry) -> None:
    busy = why_busy()
    if not (entry.request and st.button("Resume", key="resume", disabled=bool(busy), help=busy)):
        return
    # A result bears its job's id, so what there is of it passes to the new job.
    job_id = new_id()
    moved = dataclasses.replace(entry, path=profile_path(job_id))
    for old, new in (
        (entry.path, moved.path),
        (checkpoints_beside(entry.path), checkpoints_beside(moved.path)),
        (entry.models, moved.models),
        (entry.name_file, moved.name_file),
    ):
        with suppress(FileNotFoundError):
            old.rename(new)
    *before, last = entry.request.commands
    kept = [word for word in last if word.partition("=")[0] not in ("--out", "--resume", "--save-models")]
    models = moved.models if any(word.startswith("--save-models=") for word in last) else None
    commands = [*before, [*kept, *flags({"out": moved.path, "resume": True, "save_models": models})]]
    launch(job_id, dataclasses.replace(entry.request, commands=commands))
