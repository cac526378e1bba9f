"""Turns a trace of Nsight Systems into a profile."""

import os
import shutil
import sqlite3
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from engine.errors import InputError, SetupError
from engine.interop import nsight
from engine.interop.nsight_spans import read_spans
from engine.interop.nsight_tables import Export
from engine.interop.processes import last_lines, run_to_end
from engine.profile.database import profile_path
from engine.profile.legible import legible
from engine.profile.run import Machine
from engine.profile.trace_profile import TraceProfile
from engine.profile.untrusted import read_only
from engine.util.files import expand_user

_SQLITE, _REPORT, _STREAM = b"SQLite format 3\0", b"Profiler Report", b"Systems Stream"
_EXPORT = "nsys export -t sqlite -o trace.sqlite trace.nsys-rep"


def import_trace(
    trace: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, *, name: str | None = None
) -> TraceProfile:
    """Read Nsight Systems' SQLite export, or a `.nsys-rep` or `.qdstrm` where its tools are installed.

    The profile is saved to `out`, if that is given. Its `name` defaults to that of the file.
    """
    file = expand_user(trace)
    name = legible(name or file.name)
    if not file.is_file():
        raise InputError(f"There is no file at {file}. Give a trace's .sqlite, .nsys-rep or .qdstrm file.")
    if out is not None:
        profile_path(out, [file])
    try:
        with tempfile.TemporaryDirectory(prefix="dgnn-") as folder:
            profile = _read(_as_sqlite(file, name, Path(folder)), name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    if out is not None:
        profile.save(out)
    return profile


def _read(file: Path, name: str) -> TraceProfile:
    try:
        with read_only(file) as database:
            export = Export(database)
            if not export.is_nsights():
                raise ValueError("it has none of Nsight's tables")
            work = export.work()
            spans, kernels, warnings = read_spans(export, work)
            gpu, started = export.gpu(work), export.started()
    except (sqlite3.Error, ValueError) as error:
        raise InputError(
            f"{name} is not a readable SQLite export of Nsight Systems: {error}. Make one with `{_EXPORT}`."
        ) from error
    if spans.empty:
        raise InputError(
            f"{name} holds no NVTX ranges and no GPU work. Capture with `nsys profile -t cuda,nvtx`. "
            "A .qdstrm loses its events to an importer of an older version than the nsys that wrote it."
        )
    return TraceProfile(
        name=name,
        source="nsight",
        spans=spans,
        kernels=kernels,
        machine=Machine(cpu="", cores=0, gpu=gpu, platform="", versions={}),
        created=(started or datetime.now(UTC)).isoformat(timespec="seconds"),
        command=nsight.shell_line(["dgnn", "import", name, "--out", f"{Path(name).stem}.dgnn"]),
        warnings=warnings,
    )


def _as_sqlite(file: Path, name: str, folder: Path) -> Path:
    """The kind of file is told from its first bytes, since an upload may bear any name."""
    with file.open("rb") as opened:
        head = opened.read(64)
    if head.startswith(_SQLITE):
        return file
    if _REPORT not in head and _STREAM not in head:
        what = "not a SQLite export, a .nsys-rep or a .qdstrm of Nsight Systems" if head else "empty"
        raise InputError(f"{name} is {what}. Make a trace with `nsys profile -t cuda,nvtx --export=sqlite`.")
    nsys = nsight.find_nsys()
    if nsys is None:
        raise SetupError(
            f"{name} needs Nsight's own tools, and {nsight.not_found('nsys', nsight.NSYS_SETTING)} "
            f"Or run `{_EXPORT}` where it is installed, and import that file."
        )
    # The tools work on a copy: they go by the suffix, and the importer writes to what it reads.
    stream, report, export = (folder / f"trace.{suffix}" for suffix in ("qdstrm", "nsys-rep", "sqlite"))
    shutil.copyfile(file, stream if _STREAM in head else report)
    if _STREAM in head:
        importer = nsight.find_qdstrm_importer()
        if importer is None:
            raise SetupError(
                f"{name} is a raw stream, and {nsys} has no working QdstrmImporter. Where the same version "
                "has one, run `QdstrmImporter -i trace.qdstrm -o trace.nsys-rep`, and import that file."
            )
        _convert([importer, "-i", stream, "-o", report], report, name)
    _convert([nsys, "export", "--quiet=true", "-t", "sqlite", "-o", export, report], export, name)
    return export


def _convert(command: list[str | Path], made: Path, name: str) -> None:
    result = run_to_end(list(map(str, command)), nsight.tool_environment())
    if result.returncode or not made.is_file():
        raise InputError(
            f"{Path(command[0]).name} could not read {name}: {last_lines(result.stderr or result.stdout)}\n"
            "The file may be cut short, or newer than this Nsight. Export it to SQLite where it was captured."
        )
