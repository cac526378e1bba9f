"""Turns a trace of torch.profiler or of Nsight Systems into a profile."""

import os
import shutil
import sqlite3
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from engine.errors import InputError, SetupError
from engine.interop import nsight
from engine.interop.activity import build_tables, list_warnings
from engine.interop.nsight_tables import Export
from engine.interop.processes import last_lines, run_to_end
from engine.interop.torch_import import import_torch, list_rank_files
from engine.interop.torch_json import is_json
from engine.profile.database import is_profile, profile_path
from engine.profile.legible import legible
from engine.profile.run import Machine
from engine.profile.trace_profile import TraceProfile
from engine.profile.untrusted import read_only
from engine.util.files import expand_user

_SQLITE, _REPORT, _STREAM = b"SQLite format 3\0", b"Profiler Report", b"Systems Stream"
_FOREIGN = {
    b"PK": "a zip archive, which must be unpacked first",
    b"\x80": "a pickle, and no trace",
    b"<": "a web page",
}
_EXPORT = "nsys export -t sqlite -o trace.sqlite trace.nsys-rep"


def import_trace(
    trace: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, *, name: str | None = None
) -> TraceProfile:
    """Read torch.profiler's JSON, or a folder with one for each rank; or Nsight Systems' SQLite export.

    A `.nsys-rep` or `.qdstrm` needs Nsight's tools. The profile is saved to `out`, if that is given.
    Its `name` defaults to that of the file.
    """
    given = expand_user(trace)
    name = legible(name or given.resolve().name)
    if not given.exists():
        raise InputError(f"There is no file at {given}. Give a trace of torch.profiler or Nsight Systems.")
    try:
        files = list_rank_files(given) if given.is_dir() else [given]
        if out is not None:
            profile_path(out, files)
        # The kind of file is told from its first bytes, since an upload may bear any name.
        with files[0].open("rb") as opened:
            head = opened.read(64)
        if given.is_dir() or is_json(head):
            profile = import_torch(files, name)
        else:
            with tempfile.TemporaryDirectory(prefix="dgnn-") as folder:
                profile = _read_export(_as_sqlite(given, head, name, Path(folder)), name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    if out is not None:
        profile.save(out)
    return profile


def _read_export(file: Path, name: str) -> TraceProfile:
    try:
        with read_only(file) as database:
            export = Export(database)
            if not export.is_nsights():
                raise ValueError("it has none of Nsight's tables")
            work = export.work()
            activity, gpu, started = export.gather(work), export.gpu(work), export.started()
            tables = build_tables(activity) if len(activity.ranges) or len(work) else None
    except (sqlite3.Error, ValueError) as error:
        raise InputError(
            f"{name} is not a readable SQLite export of Nsight Systems: {error}. Make one with `{_EXPORT}`."
        ) from error
    if tables is None:
        raise InputError(
            f"{name} holds no NVTX ranges and no GPU work. Capture with `nsys profile -t cuda,nvtx`. "
            "A .qdstrm loses its events to an importer of an older version than the nsys that wrote it."
        )
    counts = {
        "Ranges that were never closed: {:,}. They are taken to end with the last NVTX event, as in "
        "`nsys stats`.": activity.ranges["open"].sum(),
        "GPU operations whose launch was not recorded, and which so lie under no range: {:,}.": (
            tables["launches"]["call"].isna().sum()
        ),
    }
    warnings = [words.format(count) for words, count in counts.items() if count] + list_warnings(tables)
    if activity.ranges.empty:
        warnings.append(
            "The trace has no NVTX ranges, so GPU work cannot be tied to your code. Mark the loop with "
            "`engine.record` or `torch.cuda.nvtx.range`, and capture with -t cuda,nvtx."
        )
    return TraceProfile(
        name=name,
        source="nsight",
        **tables,
        machine=Machine(cpu="", cores=0, gpu=gpu, platform="", versions={}),
        created=(started or datetime.now(UTC)).isoformat(timespec="seconds"),
        command=nsight.shell_line(["dgnn", "import", name, "--out", f"{Path(name).stem}.dgnn"]),
        warnings=warnings,
    )


def _as_sqlite(file: Path, head: bytes, name: str, folder: Path) -> Path:
    if head.startswith(_SQLITE):
        if is_profile(file):
            raise InputError(f"{name} is a profile already. Open it with `dgnn explain` or `dgnn app`.")
        return file
    if _REPORT not in head and _STREAM not in head:
        foreign = "not a trace of torch.profiler, nor a SQLite export, .nsys-rep or .qdstrm of Nsight Systems"
        what = next((what for start, what in _FOREIGN.items() if head.startswith(start)), foreign)
        raise InputError(f"{name} is {what if head else 'empty'}. `dgnn record` makes a trace of any script.")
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
