"""Where the package keeps its files, and how it writes them safely."""

import os
import stat
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from engine.errors import InputError

AnyPath = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parents[1]
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16
_PIECE_BYTES = 1 << 20
_NAME_KEPT = 40  # a name has at most 255 bytes


def find_shipped(folder: str) -> Path:
    """Find `csrc` or `sample_graphs`: inside the package in a wheel, beside it in a checkout."""
    installed = _PACKAGE / "_shipped" / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def expand_user(path: AnyPath) -> Path:
    """With `~` as a shell reads it. `Path.expanduser` would raise on an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def home(folder: str) -> Path:
    """A folder under `DGNN_HOME`, made if it is missing, and closed to other accounts."""
    named = os.environ.get("DGNN_HOME") or platformdirs.user_data_dir("dgnn-workbench", appauthor=False)
    root = expand_user(named).resolve()
    path, top = root / folder, folder.partition("/")[0]
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {path}: {error.strerror}. Set DGNN_HOME to a folder that you can write to."
        ) from error
    # The root may be any folder of the user's, and downloads are public graphs.
    if top not in ("", "downloads") and (root / top).stat().st_mode & 0o077:
        with suppress(OSError):  # the file system keeps no permissions, or is read-only
            (root / top).chmod(0o700)
    return path


def output_path(out: AnyPath, inputs: Iterable[AnyPath] = ()) -> Path:
    """Where to write `out`, checked before the long work that would fill it. It may be none of `inputs`."""
    path = expand_user(out)
    check_writable(path)
    for source in inputs if path.exists() else ():
        with suppress(OSError):  # whoever reads it will say that it is missing
            if path.samefile(expand_user(source)):
                raise InputError(
                    f"Cannot write {path}: that would replace the input {source}. Give another name."
                )
    return path


def partial_beside(out: Path) -> Path:
    """Where unfinished work goes, so that it replaces no whole result."""
    return out.with_name(f"{out.stem}.partial{out.suffix}")


def checkpoints_beside(out: Path) -> Path:
    """The folder in which an evaluation keeps its unfinished runs."""
    return out.with_name(f"{out.name}.checkpoints")


def check_writable(path: Path) -> None:
    try:
        is_folder, is_special = path.is_dir(), path.exists() and not path.is_file()
    except OSError as error:  # as under a folder that may not be entered
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    if is_folder:
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if is_special:  # the rename would put a file in its place
        raise InputError(f"Cannot write {path}: it is a pipe or a device. Give a file name.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: you may not write to {path.parent}.")
    if path.exists() and _is_part_of_checkpoint(path.resolve()):
        raise InputError(f"Cannot write {path}: it is part of a checkpoint. Give another name.")


def _is_part_of_checkpoint(path: Path) -> bool:
    manifest = path.with_name("checkpoint.json")
    return manifest.exists() and (path.name in (manifest.name, ".lock") or path.suffix == ".safetensors")


def checksum(path: Path, sampled: bool = False) -> int:
    """A file's CRC-32, or that of some pieces that are spread over it."""
    total, gap = 0, sampled * path.stat().st_size // _SAMPLES
    with path.open("rb") as file:
        while piece := file.read(_SAMPLE_BYTES if sampled else _PIECE_BYTES):
            total = zlib.crc32(piece, total)
            file.seek(gap, os.SEEK_CUR)
    return total


def put_in_place(written: Path, path: Path, durable: bool = True) -> Path:
    """A `durable` file reaches the disk before it gets its name, so a power cut cannot leave half of it."""
    if durable:
        with written.open("r+b") as file:
            os.fsync(file.fileno())
    with suppress(OSError):  # there is no earlier file, or the file system keeps no permissions
        _copy_permissions(path.stat(), written)
    return written.replace(path)


def _copy_permissions(earlier: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(earlier.st_mode)
    if path.stat().st_gid != earlier.st_gid:
        try:
            os.chown(path, -1, earlier.st_gid)
        except OSError:  # what that group was allowed must not pass to another
            mode &= ~stat.S_IRWXG
    path.chmod(mode)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once the block has succeeded."""
    check_writable(path)
    # What a killed process leaves behind must not pass for a file of this kind.
    scratch = path.with_name(f".{path.name.lstrip('.')[:_NAME_KEPT]}.{uuid.uuid4().hex}.part")
    try:
        if path.exists():  # which may be private
            scratch.touch(0o600)
        yield scratch
        put_in_place(scratch, path, durable)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
