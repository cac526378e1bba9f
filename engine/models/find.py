"""Finds a memory model by name: one of ours, or a user's "file.py:Class" or "module:Class"."""

import runpy
import sys
from importlib import import_module
from pathlib import Path

from engine.config import OWN_MODELS
from engine.errors import InputError
from engine.models.apan import APAN
from engine.models.jodie import JODIE
from engine.models.memory_model import MemoryModel
from engine.models.tgn import TGN

_BUILT_IN: dict[str, type[MemoryModel]] = {"tgn": TGN, "jodie": JODIE, "apan": APAN}
_loading: list[str] = []


def refuse_while_loading() -> None:
    """A worker imports the script that defines its model, and must not start that script's runs again."""
    if _loading:
        raise InputError(
            f"{_loading[-1]} starts a run when it is imported, as each worker must do to find its model. "
            'Put its calls under `if __name__ == "__main__":`.'
        )


def memory_model(name: str) -> type[MemoryModel]:
    found = _BUILT_IN.get(name) or OWN_MODELS.get(name) or _load(name)
    if not (isinstance(found, type) and issubclass(found, MemoryModel)):
        raise InputError(f"The model {name} is not a subclass of engine.MemoryModel.")
    if found.samples_neighbours and found.has_mailbox:
        raise InputError(f"The model {name} may sample neighbours or have a mailbox, but not both.")
    if found.update is MemoryModel.update:
        raise InputError(f"The model {name} has no `update` method. Define one.")
    return found


def _load(name: str) -> object:
    where, _, class_name = name.rpartition(":")
    if where.endswith(".py") and not Path(where).is_file():
        raise InputError(f"Cannot load the model {name}: there is no file {where}.")
    if where.endswith(".py") and (folder := str(Path(where).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the files beside it
    _loading.append(where)
    try:
        names = runpy.run_path(where) if where.endswith(".py") else vars(import_module(where))
    except InputError:
        raise
    except Exception as error:  # the user's own code may raise anything
        raise InputError(f"Cannot load the model {name}: {type(error).__name__}: {error}") from error
    finally:
        _loading.pop()
    if class_name not in names:
        raise InputError(
            f"Cannot load the model {name}: {where} defines no {class_name}. Another process, such as a "
            "worker, finds only a class at the top level of a file."
        )
    return names[class_name]
