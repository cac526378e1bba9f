"""The user's graphs: every upload, and every path that they gave."""

import filecmp
import hashlib
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError
from engine.graphs.options import FILE_OPTIONS
from engine.util.files import home, replacing
from workbench.jobs.job import find_job
from workbench.store import uploads
from workbench.store.library import modified_ns
from workbench.store.readings import (
    absolute,
    change_reading,
    delete_reading,
    has_reading,
    load_reading,
)


@dataclass(frozen=True)
class OwnGraph:
    path: Path
    added_ns: int
    is_upload: bool
    came_with: tuple[Path, ...] = ()
    """The feature files of its upload."""

    @property
    def id(self) -> str:
        return id_of(self.path)

    def list_features(self) -> set[Path]:
        reading = load_reading(self.id)
        return {*self.came_with, *(Path(reading[option]) for option in FILE_OPTIONS if option in reading)}


def id_of(path: Path) -> str:
    """What a URL calls it. An upload's place comes from its content, so the same file gets the same id."""
    place = path.relative_to(home("uploads")) if uploads.is_upload(path) else path
    return f"own-{hashlib.sha256(bytes(place)).hexdigest()[:10]}"


def own_graphs() -> dict[str, OwnGraph]:
    """By id, oldest first."""
    found = []
    for record in home("paths").glob("own-*"):
        with suppress(OSError):  # another tab has just deleted it
            found.append(OwnGraph(Path(os.fsdecode(record.read_bytes())), modified_ns(record), False))
    for graph, features in uploads.list_uploads():
        if graph is not None:
            found.append(OwnGraph(graph, modified_ns(graph), True, tuple(features.values())))
            if features and not has_reading(id_of(graph)):
                with suppress(InputError):  # the disk is full, and the list must still open
                    change_reading(id_of(graph), uploads.features_to_name(graph, features))
    return {graph.id: graph for graph in sorted(found, key=lambda graph: graph.added_ns)}


def add_path(text: str) -> str:
    """Returns the graph's id."""
    path = absolute(text.strip())
    require_file(path)
    if id_of(path) not in own_graphs():
        with replacing(home("paths") / id_of(path)) as scratch:
            scratch.write_bytes(bytes(path))
    return id_of(path)


def require_file(path: Path) -> None:
    if not is_there(path):
        raise InputError(f"There is no file at {path}.")


def is_there(path: Path) -> bool:
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 (these never raise)


def add_uploads(files: Sequence[uploads.Upload], features_for: str | None) -> str:
    """Returns the graph's id. Feature files that come without a graph go to the graph `features_for`."""
    if features_for is None and all(uploads.purpose_of(file.name) != "graph" for file in files):
        raise InputError(
            f"{files[0].name} holds features, not a graph. Upload it with its graph, or choose that first."
        )
    earlier, kept = own_graphs(), uploads.keep_uploads(files)
    path = kept.pop("graph", None)
    graph = id_of(path) if path else str(features_for)
    if path and graph not in earlier:
        # A browser renames a file that is downloaded twice, and it may now come with its features.
        twins = (other for other in reversed(earlier.values()) if _is_copy(other.path, path))
        if twin := next(twins, None):
            change_reading(graph, load_reading(twin.id))
    change_reading(graph, kept)
    return graph


def add_signals(graph: str, files: Sequence[uploads.Upload]) -> None:
    change_reading(graph, {"signals": uploads.keep_signals(*files)})


def delete_graph(graph: OwnGraph) -> None:
    """Take it off the list, and remove the uploaded files that only it uses. No other file is touched."""
    others = [other for other in own_graphs().values() if other.id != graph.id]
    files = uploads.graph_files(graph.path) if graph.is_upload else []
    if sharer := next((other for other in others if _reads(other.path, files)), None):
        raise InputError(f"Your graph at {sharer.path} reads the same file. Delete that one first.")
    files += _leave_out_shared(graph.list_features(), others)
    _refuse_if_in_use([graph.path, *files] if graph.is_upload else files)
    uploads.remove_uploads(files)
    (home("paths") / graph.id).unlink(missing_ok=True)
    delete_reading(graph.id)


def spare_features() -> list[Path]:
    """Uploaded features and signals that none of the user's graphs uses."""
    files = [file for _, features in uploads.list_uploads() for file in features.values()]
    return _leave_out_shared(files, own_graphs().values())


def delete_spare_features() -> None:
    _refuse_if_in_use(files := spare_features())
    uploads.remove_uploads(files)


def _leave_out_shared(features: Collection[Path], others: Collection[OwnGraph]) -> list[Path]:
    used = {os.path.realpath(file) for other in others for file in other.list_features()}
    return [file for file in features if uploads.is_upload(file) and os.path.realpath(file) not in used]


def _reads(path: Path, files: list[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return any(real in (file, file.parent) for file in files)


def _refuse_if_in_use(files: list[Path]) -> None:
    """Another machine's jobs count too, so every job is looked at, and not just this one's queue."""
    named = set(map(str, files))
    for job in filter(None, (find_job(folder.name) for folder in home("jobs").iterdir())):
        if job.exit_code is None and job.active:
            arguments = [argument for command in job.request.commands for argument in command]
            if named & {*arguments, *(argument.partition("=")[2] for argument in arguments)}:
                raise InputError(f"A job is using it: {job.request.title}. Wait for that, or cancel it.")


def _is_copy(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return filecmp.cmp(one, other, shallow=False)
    return False
