"""How a trace gets into the app."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from engine.errors import DgnnError, InputError
from engine.interop.import_trace import import_trace
from engine.interop.torch_import import import_torch
from engine.interop.torch_json import is_json
from engine.profile.database import is_profile
from engine.profile.profile import profile_kind
from engine.profile.trace_profile import TraceProfile
from engine.util.files import home
from workbench.jobs.job import new_id
from workbench.runs import store
from workbench.store.library import UPLOADED, profile_path
from workbench.traces.routes import RECORD
from workbench.widgets import place
from workbench.widgets.markup import code, escape

Upload = tuple[str, bytes]
"""A file's name, and what it holds."""


def uploader() -> None:
    st.markdown("**Explain your own program.** Record it, with no change to its code:")
    with st.container(key="record-command"):
        st.markdown(code(RECORD))
    # A new key empties the box, whether its files were kept or not.
    turn = st.session_state.setdefault("trace-uploads", 0)
    with st.container(key="trace-upload"):
        files = st.file_uploader("Add a trace", accept_multiple_files=True, key=f"trace-upload-{turn}")
    if files:
        st.session_state["trace-refused"] = None
        try:
            with st.spinner("Reading the trace"):
                place.show(keep([(file.name, file.getvalue()) for file in files]))
        except DgnnError as error:
            st.session_state["trace-refused"] = str(error)
        st.session_state["trace-uploads"] += 1
        st.rerun()
    if refusal := st.session_state.get("trace-refused"):
        st.error(escape(refusal))
    st.caption(
        "It takes a `.dgnn` file, a file of Nsight Systems, or torch.profiler's JSON, gzipped or not. Give "
        "the JSON of several ranks at once."
    )
    st.caption(
        f"For a larger file, run `dgnn import`, and put what it writes in {code(str(home('profiles')))}."
    )


def keep(uploads: Sequence[Upload]) -> str:
    """Save one trace, or the ranks of one, and return its key. A profiler's own files are not kept."""
    uploads = sorted(uploads, key=lambda upload: (len(upload[0]), upload[0]))  # so rank 10 follows rank 9
    with tempfile.TemporaryDirectory(prefix="dgnn-") as folder:
        files = [Path(folder, f"upload-{number}.tmp") for number in range(len(uploads))]
        try:
            for file, (_, data) in zip(files, uploads, strict=True):
                file.write_bytes(data)
            return _keep(files, uploads)
        except (InputError, OSError) as error:
            message = str(error)
            for file, (name, _) in zip(files, uploads, strict=True):
                message = message.replace(str(file), file.name).replace(file.name, name)
            raise InputError(message) from error


def _keep(files: list[Path], uploads: Sequence[Upload]) -> str:
    (name, data), *others = uploads
    if others:
        if strangers := [name for name, data in uploads if not is_json(data[:64])]:
            raise InputError(
                f"{strangers[0]} is not torch.profiler's JSON. Only the ranks of one run go in together, "
                "so add other traces one at a time."
            )
        profile = import_torch(files, f"{len(files)} ranks")
    elif not is_profile(files[0]):
        profile = import_trace(files[0], name=name)
    elif profile_kind(files[0]) == TraceProfile.kind:
        return store.add(name, data).key
    else:
        raise InputError(f"{name} is a comparison, not a trace. Upload it on the Runs page.")
    profile.save(path := profile_path(UPLOADED + new_id()))
    return path.stem
