"""Finds the graph in a file, a folder or a zip archive, and tells its format."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from engine.errors import InputError
from engine.graphs.formats.unpack import CHUNK_BYTES, ZIP, File, join_chunks
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import quote, quote_some

_EXTENSIONS = re.compile(r"(?<=.)(\.(csv|tsv|txt|mtx|npz|json|parquet|pq))?(\.gz|\.zip)?$", re.IGNORECASE)
_PARQUET_NAME = re.compile(r".*\.(parquet|parq|pq)", re.IGNORECASE)
_NOT_A_GRAPH = re.compile(
    r"(readme|licen[cs]e|citation|changelog|makefile|meta\.|ent\.|thumbs\.db).*"
    r"|.*\.(html?|md|pdf|docx?|bib|png|jpe?g|py|sh|r|ipynb|toml|ya?ml|npy|pt|pkl|crc|dgnn)",
    re.IGNORECASE,
)
# What DyGLib, TGL, TGB, KONECT, Network Repository and MovieLens call the file that holds the events.
_USUAL_NAME = re.compile(r"ml_.*\.csv|edges\.csv|.*_edgelist.*\.csv|out\..+|.*\.edges|ratings\.(csv|dat)")
_MAX_FILES = 100_000
TU_EDGES = "_A.txt"


class Format(Enum):
    TEXT = auto()
    PARQUET = auto()
    JSON = auto()
    MATRIX_MARKET = auto()
    NPZ = auto()
    TU = auto()


@dataclass(frozen=True)
class Contents:
    name: str
    format: Format
    files: dict[str, File]
    """By their paths within the folder or archive. Only Parquet and TU have several."""
    note: str = ""

    @property
    def is_table(self) -> bool:
        return self.format in (Format.TEXT, Format.PARQUET)

    @property
    def file(self) -> File:
        return next(iter(self.files.values()))


def find_contents(path: Path, member: str | None) -> Contents:
    name = _EXTENSIONS.sub("", path.name or path.resolve().name)
    try:
        if path.is_dir():
            return _among(name, "a folder", dict(_walk(path)), member)
        file = File(path) if stat.S_ISREG(path.stat().st_mode) else _read_pipe(path)
    except OSError as error:
        raise InputError(f"It cannot be opened: {error.strerror}.") from error
    if path.suffix.lower() != ".npz" and file.start().startswith(ZIP) and (file.content or file.is_plain()):
        return _among(name, "a zip archive", {str(found.member): found for found in file.members()}, member)
    if member is not None:
        raise InputError("--member chooses a file in a zip archive or a folder. Leave it out.")
    return Contents(name, _format(file), {path.name: file})


def _format(file: File) -> Format:
    name, start = file.name.lower().removesuffix(".gz"), file.start()
    if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR") and _PARQUET_NAME.fullmatch(name)):
        return Format.PARQUET
    by_ending = {".json": Format.JSON, ".mtx": Format.MATRIX_MARKET, ".npz": Format.NPZ}
    return by_ending.get(PurePosixPath(name).suffix, Format.TEXT)


def _read_pipe(path: Path) -> File:
    if not path.is_fifo():
        raise InputError("It is a device or a socket. Give a file, a folder or a pipe.")
    with path.open("rb") as pipe:
        return File(path, content=join_chunks(iter(lambda: pipe.read(CHUNK_BYTES), b"")))


def _walk(folder: Path) -> Iterator[tuple[str, File]]:
    """A folder's own files, and those in the `key=value` folders of a partitioned table."""

    def refuse(error: OSError) -> None:
        raise error

    count = 0
    for parent, folders, names in os.walk(folder, onerror=refuse):
        if "_delta_log" in folders:
            raise InputError("It is a Delta table, whose parts include deleted rows. Export it as Parquet.")
        folders[:] = [name for name in folders if "=" in name]
        if (count := count + len(names)) > _MAX_FILES:
            raise InputError(f"It is a folder with more than the limit of {_MAX_FILES:,} files. Give one.")
        for path in (Path(parent, name) for name in names):
            if path.is_file() or not path.exists():  # a broken link must not lose a part unnoticed
                yield path.relative_to(folder).as_posix(), File(path)


def _among(name: str, what: str, files: dict[str, File], member: str | None) -> Contents:
    if "[Content_Types].xml" in files or "mimetype" in files:
        raise InputError("It is a spreadsheet or a document. Save its events as CSV.")
    if member is not None:
        matching = [member] if member in files else [key for key in files if files[key].name == member]
        if len(matching) != 1:
            raise _which(f"It is {what} with no one file named {quote(member)}.", sorted(files))
        return _one(matching[0], files)
    keys = sorted((key for key in files if not _is_hidden(key)), key=_naturally)
    if any(key.endswith(TU_EDGES) for key in keys):
        return Contents(name, Format.TU, {key: files[key] for key in keys})
    keys = [key for key in keys if not _NOT_A_GRAPH.fullmatch(files[key].name)]
    parts = dict.fromkeys(key for key in keys if _is_parquet_part(files[key]))
    others = [key for key in keys if key not in parts]
    if len(parts) > 1 or (parts and not others):
        note = f"It has {len(parts):,} Parquet part(s), read in the order of their names."
        note += f" Ignored: {quote_some(others)}." if others else ""
        return Contents(name, Format.PARQUET, {key: files[key] for key in parts}, note)
    if not keys:
        raise InputError(f"It is {what} with no graph in it. Give a list of events, as text or Parquet.")
    usual = [key for key in keys if _USUAL_NAME.fullmatch(files[key].name.removesuffix(".gz"))]
    if len(usual or keys) > 1:
        raise _which(f"It is {what} with {len(keys):,} files that could be the graph.", keys)
    chosen = (usual or keys)[0]
    return _one(chosen, files, [key for key in keys if key != chosen])


def _is_parquet_part(file: File) -> bool:
    """Hive and Athena give their parts no ending."""
    return bool(_PARQUET_NAME.fullmatch(file.name)) or (
        "." not in file.name and _format(file) is Format.PARQUET
    )


def _one(key: str, files: dict[str, File], others: list[str] | None = None) -> Contents:
    note = f"The graph is in {quote(key)}."
    if others:
        note += f" --member chooses another: {quote_some(others)}."
    return Contents(_EXTENSIONS.sub("", files[key].name), _format(files[key]), {key: files[key]}, note)


def _which(problem: str, keys: list[str]) -> AmbiguityError:
    return AmbiguityError(f"{problem} Choose one with --member: {quote_some(keys)}.", "member", tuple(keys))


def _is_hidden(key: str) -> bool:
    """As are macOS's `__MACOSX` and `.DS_Store`, and Spark's `_SUCCESS`."""
    return any(part.startswith((".", "_")) and "=" not in part for part in PurePosixPath(key).parts)


def _naturally(key: str) -> list[str | int]:
    """Part 2 comes before part 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,30})", key))]
