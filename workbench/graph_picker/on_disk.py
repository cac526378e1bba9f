"""What reading a graph would open, found without reading it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from engine.errors import InputError
from engine.graphs.formats.containers import find_contents
from engine.graphs.formats.sidecars import find_sidecars
from engine.graphs.options import FILE_OPTIONS


class OnDisk(NamedTuple):
    """A key for whatever is cached about a graph, which a change to any of its files voids."""

    files: tuple[tuple[str, int, int], ...]
    """Each one's path, size and time. The graph's own come first."""
    parts: int
    """How many of them hold the graph itself. It is 0 where the reader will refuse it unread."""
    is_table: bool

    @property
    def size(self) -> int:
        return sum(size for _, size, _ in self.files) if self.parts else 0


def on_disk(path: Path, reading: dict[str, Any]) -> OnDisk:
    try:
        contents = find_contents(path, reading.get("member"))
    except InputError:
        return OnDisk(_versions([path]), 0, is_table=False)
    own = [file.path for file in contents.files.values()]
    features = [file.path for file in find_sidecars(contents.file)]
    features += [Path(reading[option]) for option in FILE_OPTIONS if option in reading]
    return OnDisk(_versions([*own, *features]), len(set(own)), contents.is_table)


def _versions(paths: list[Path]) -> tuple[tuple[str, int, int], ...]:
    found = []
    for path in dict.fromkeys(paths):
        with suppress(OSError, ValueError):  # the reader says what is wrong with it
            status = path.stat()
            found.append((str(path), status.st_size, status.st_mtime_ns))
    return tuple(found)
