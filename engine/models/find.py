"""Finds a model by name: one of ours, or a user's "file.py:Class" or "module:Class"."""

import dataclasses
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from engine.config import OWN_MODELS
from engine.errors import InputError
from engine.models.event_model import EventModel, scores_pairs
from engine.models.memory_model import MemoryModel
from engine.models.specs import MODELS, ModelSpec, spec_of

_loading: list[str] = []


def refuse_while_loading() -> None:
    """A worker imports the script that defines its model, and must not start that script's runs again."""
    if _loading:
        raise InputError(
            f"{_loading[-1]} starts a run when it is imported, as each worker must do to find its model. "
            'Put its calls under `if __name__ == "__main__":`.'
        )


def find_model(name: str) -> tuple[Any, ModelSpec]:
    """Its class and its spec, which for a user's model follows from the class."""
    spec = spec_of(name)
    found = OWN_MODELS.get(name) or _load(spec.location)
    if name in MODELS:
        return found, spec
    if not (isinstance(found, type) and issubclass(found, EventModel)):
        raise InputError(f"The model {name} is not a subclass of engine.MemoryModel or engine.EventModel.")
    spec = dataclasses.replace(spec, state=None, samples_neighbours=found.samples_neighbours)
    if not issubclass(found, MemoryModel):
        if found.embed is EventModel.embed and not scores_pairs(found):
            raise InputError(f"The model {name} has no `embed` or `score_pairs` method. Define one.")
        return found, spec
    if found.samples_neighbours and found.has_mailbox:
        raise InputError(f"The model {name} may sample neighbours or have a mailbox, but not both.")
    if found.update is MemoryModel.update:
        raise InputError(f"The model {name} has no `update` method. Define one.")
    return found, dataclasses.replace(spec, state="mailbox" if found.has_mailbox else "memory")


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
