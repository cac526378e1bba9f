"""The files that a command will read, found without reading them, so that its output replaces none."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.datasets.samples import samples
from engine.graphs.options import FILE_OPTIONS
from engine.util.files import AnyPath, expand_user


def input_files(
    graphs: Iterable[AnyPath], reading: Mapping[str, Any], model: str | None = None
) -> Iterator[AnyPath]:
    """Those of the graphs, read with these options, and of a model given as FILE.py:CLASS."""
    yield from (file for name in FILE_OPTIONS if isinstance(file := reading.get(name), str | Path))
    if model and ":" in model:
        yield model.rpartition(":")[0]
    for graph in graphs:
        yield from _files_at(expand_user(graph), reading.get("member"))
        if sample := samples().get(str(graph)):
            yield sample.path
        if public := public_graph(str(graph)):
            yield public.path()


def _files_at(path: Path, member: str | None) -> Iterator[Path]:
    from engine.graphs.formats.containers import find_contents
    from engine.graphs.formats.sidecars import find_sidecars  # slow to import

    yield path
    with suppress(InputError, OSError):  # the reader will say what is wrong
        if path.is_file() or path.is_dir():  # a pipe can be read only once
            contents = find_contents(path, member)
            yield from (file.path for file in (*contents.files.values(), *find_sidecars(contents.file)))
