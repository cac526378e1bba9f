"""How to make a trace, and how it gets into the app."""

import tempfile
from pathlib import Path

import streamlit as st

from engine.errors import DgnnError, InputError
from engine.interop.import_trace import import_trace
from engine.profile.database import is_profile
from engine.profile.profile import profile_kind
from engine.profile.trace_profile import TraceProfile
from engine.util.files import home
from workbench.jobs.job import new_id
from workbench.runs import store
from workbench.store.library import UPLOADED, all_entries, profile_path
from workbench.widgets import place
from workbench.widgets.markup import code, escape

_RECORD = """\
import engine

with engine.record("my-loop.dgnn") as recorder:
    for i, batch in enumerate(loader):
        with recorder.stage("forward", batch=i):
            loss = model(batch)
        with recorder.stage("backward", batch=i):
            loss.backward()"""
_CAPTURE = """\
nsys profile -t cuda,nvtx -o my-loop \\
    --cuda-graph-trace=node --export=sqlite \\
    python train.py"""


def routes() -> None:
    record, capture = st.columns(2, border=True)
    record.subheader("Record your loop", anchor=False)
    record.markdown("Mark its stages, run it, and upload `my-loop.dgnn`. This needs no profiler, and no GPU.")
    record.code(_RECORD, language=None)
    capture.subheader("Or capture it with Nsight Systems", anchor=False)
    capture.markdown(
        "This adds every kernel and copy, under the NVTX range that launched it. Upload `my-loop.sqlite`, "
        "or the `.nsys-rep` if `nsys` is installed here."
    )
    capture.code(_CAPTURE, language=None)
    capture.caption("Nsight's files hold your environment variables. The result made from one does not.")


def uploader() -> None:
    # A new key empties the box once its file has been kept.
    key = f"trace-upload-{st.session_state.get('traces-uploaded', 0)}"
    with st.container(key="trace-upload"):
        file = st.file_uploader("Add a trace: .dgnn, .sqlite, .nsys-rep or .qdstrm", key=key)
    st.caption(
        f"For a larger file, run `dgnn import`, and put the profile file in {code(str(home('profiles')))}."
    )
    if file is None:
        return
    refused = st.session_state.setdefault("traces-refused", {})
    if file.file_id not in refused:
        try:
            with st.spinner("Reading the trace"):
                place.show(keep(file.name, file.getvalue()))
        except DgnnError as error:
            refused[file.file_id] = str(error)
        else:
            st.session_state["traces-uploaded"] = st.session_state.get("traces-uploaded", 0) + 1
            st.rerun()
    st.error(escape(refused[file.file_id]))


def keep(file_name: str, data: bytes) -> str:
    """Save an upload as a profile, and return its key. Nsight's own file is not kept."""
    with tempfile.TemporaryDirectory(prefix="dgnn-") as folder:
        file = Path(folder, "upload")
        try:
            file.write_bytes(data)
            if is_profile(file):
                if profile_kind(file) != TraceProfile.kind:
                    raise InputError(f"{file_name} is a comparison, not a trace. Upload it on the Runs page.")
                return store.add(file_name, data).key
        except (InputError, OSError) as error:
            raise InputError(str(error).replace(str(file), file_name)) from error
        path = profile_path(UPLOADED + new_id())
        import_trace(file, path, name=file_name)
    store.rename(all_entries()[path.stem], file_name)
    return path.stem
