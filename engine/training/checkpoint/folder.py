"""A checkpoint on disk: tensors in safetensors files, and one JSON file whose replacement commits them."""

import json
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from engine.config import applies
from engine.errors import InputError
from engine.util.files import checksum, put_in_place
from engine.util.resources import require_free_memory

FORMAT = 2
MANIFEST = "checkpoint.json"
_LOCK, _LOCK_SECONDS = ".lock", 5.0
_TENSORS = re.compile(r"(model|live|state\d+)-[0-9a-f]{8}\.safetensors")
_UNFINISHED = ".unfinished"


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs from writing to it."""
    with ExitStack() as holding:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with suppress(NotImplementedError):  # some cluster file systems have no locks
                holding.enter_context(FileLock(folder / _LOCK, timeout=_LOCK_SECONDS))
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Give each its own --checkpoint.") from None
        except OSError as error:
            cause = "it is a file" if folder.is_file() else error.strerror
            raise InputError(f"Cannot keep a checkpoint in {folder}: {cause}.") from error
        yield


def holds_checkpoint(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def write_tensors(folder: Path, part: str, tensors: Mapping[str, Tensor]) -> str:
    """The file's name ends in its checksum, so it never takes the place of one with other contents."""
    require_free_memory(
        sum(tensor.nbytes for tensor in tensors.values() if tensor.is_cuda), "a checkpoint's copy"
    )
    on_host = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    # safetensors refuses those that share memory, as tied weights do. The rest may be too large to copy.
    holders = Counter(tensor.untyped_storage().data_ptr() for tensor in on_host.values())
    apart = {
        name: tensor.clone() if holders[tensor.untyped_storage().data_ptr()] > 1 else tensor
        for name, tensor in on_host.items()
    }
    with _unfinished(folder, part) as path:
        path.touch()
        usual = (folder / MANIFEST if holds_checkpoint(folder) else path).stat().st_mode
        try:
            save_file(apart, path)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        path.chmod(usual)  # safetensors makes a file that only its owner may read
        return put_in_place(path, folder / f"{part}-{checksum(path):08x}.safetensors").name


def commit(folder: Path, manifest: dict[str, Any]) -> None:
    """Make the files that `manifest` names the checkpoint, and only then delete the last one's."""
    kept = set(manifest["files"].values())
    if missing := sorted(name for name in kept if not (folder / name).is_file()):
        raise InputError(f"{folder} lacks a worker's {missing[0]}. Give a folder that every machine shares.")
    whole = {"format": FORMAT, **manifest}
    with _unfinished(folder, MANIFEST) as path:
        path.write_text(json.dumps({**whole, "checksum": _sum_of(whole)}, indent=1), encoding="utf-8")
        put_in_place(path, folder / MANIFEST)
    for path in folder.iterdir():
        if path.name not in kept and _TENSORS.fullmatch(path.name):
            path.unlink(missing_ok=True)
    shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)


@contextmanager
def _unfinished(folder: Path, name: str) -> Iterator[Path]:
    """In a folder of their own, so that the next commit clears whatever a killed run was writing."""
    path = folder / _UNFINISHED / name
    try:
        path.parent.mkdir(exist_ok=True)
        yield path
    except OSError as error:
        raise InputError(
            f"Cannot write a checkpoint to {folder}: {error.strerror or error}. Any earlier one is whole."
        ) from error
    finally:
        with suppress(OSError):
            path.unlink()


def read_manifest(folder: Path) -> dict[str, Any]:
    if not holds_checkpoint(folder):
        raise InputError(
            f"{folder} is not a checkpoint: it has no {MANIFEST}. Give a folder that "
            "`dgnn train --checkpoint` wrote."
        )
    with reading_checkpoint(folder):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{folder} has checkpoint format {manifest['format']}, and this version reads up to "
                f"{FORMAT}. Upgrade dgnn-workbench."
            )
        if manifest.pop("checksum") != _sum_of(manifest):
            raise ValueError(f"{MANIFEST} has changed since it was written")
        if manifest["format"] == 1:
            manifest["graph"] |= {"edge_feature_names": [], "node_feature_names": [], "times": None}
            if applies("time_scale", manifest["config"]["model"]):
                manifest["config"]["time_scale"] = 1
            else:
                for config in (manifest["config"], manifest.get("training", {}).get("asked", {})):
                    config["own_history"] = False
        return dict(manifest)


def read_tensors(folder: Path, name: str) -> dict[str, Tensor]:
    with reading_checkpoint(folder):
        if not _TENSORS.fullmatch(name):
            raise ValueError(f"{name!r} is no name for one of its files")
        if not name.endswith(f"-{checksum(folder / name):08x}.safetensors"):
            raise ValueError(f"{name} has changed since it was written")
        return load_file(folder / name)


@contextmanager
def reading_checkpoint(folder: Path) -> Iterator[None]:
    """Around all that trusts a checkpoint's contents."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"Cannot read the checkpoint in {folder}: {cause}. Copy the whole folder again, or train afresh."
        ) from error


def _sum_of(manifest: Mapping[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(manifest, sort_keys=True).encode()):08x}"
