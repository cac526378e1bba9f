"""Where the user's file comes from: a path, or an upload, which then fills in the path."""

from pathlib import Path

import streamlit as st

from engine.errors import InputError
from workbench.graph_picker.chosen import FEATURE_FILES, OWN_FILE, choose, chosen, own_path, set_own_path
from workbench.graph_picker.uploads import Upload, is_upload, keep_uploads
from workbench.graph_picker.wording import LABELS
from workbench.widgets.markup import escape

_UPLOAD_HELP = (
    "Delimited text, Parquet, gzip, zip, or any other graph that the app reads by path. Several files at "
    "once are the parts of one graph. A .npy or .pt file holds edge features, or node features if its name "
    'has "node" in it. A copy is kept under DGNN_HOME.'
)
_PATH_HELP = "A file, or a folder of parts, on the machine that runs the app. It is read where it lies."


def own_file_fields(path_key: str = "path") -> None:
    # A new key empties the box, which frees its memory and lets the next upload replace this one.
    key = f"graph-upload-{st.session_state.get('graphs-uploaded', 0)}"
    st.file_uploader(
        "Upload your file",
        accept_multiple_files=True,
        key=key,
        on_change=_keep,
        args=(key,),
        help=_UPLOAD_HELP,
    )
    if refusal := st.session_state.pop("upload-refusal", None):
        st.error(escape(refusal))
    st.session_state[path_key] = own_path()
    with st.container(gap="xxsmall"):
        st.text_input(
            "Path to your file",
            key=path_key,
            on_change=lambda: set_own_path(st.session_state[path_key]),
            placeholder="or ~/data/events.csv",
            help=_PATH_HELP,
        )
        _name_uploads()


def _name_uploads() -> None:
    """The fields are too narrow to show the ends of their paths."""
    paths = {"": own_path()}
    paths |= {f" as {LABELS[name].lower()}": chosen(OWN_FILE).get(name, "") for name in FEATURE_FILES}
    if names := [
        f"**{escape(Path(path).name)}**{use}" for use, path in paths.items() if is_upload(Path(path))
    ]:
        st.caption(f"Uploaded: {', '.join(names)}")


def _keep(key: str) -> None:
    files = st.session_state[key]
    if not files:
        return
    st.session_state["graphs-uploaded"] = st.session_state.get("graphs-uploaded", 0) + 1
    try:
        kept = keep_uploads([Upload(file.name, file.getvalue()) for file in files])
    except InputError as error:
        st.session_state["upload-refusal"] = str(error)
        return
    if "graph" in kept:
        set_own_path(str(kept["graph"]))
    for option in kept.keys() & FEATURE_FILES:
        choose(OWN_FILE, option, str(kept[option]))
