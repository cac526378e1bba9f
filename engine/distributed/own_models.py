"""Sends a user's model class to the workers as it is now, with all that the script has set in it."""

import pickle
import sys
from collections.abc import Iterable
from pathlib import Path

import cloudpickle

from engine.config import OWN_MODELS
from engine.errors import InputError
from engine.models.find import find_model

_FILE = "own models"


def send_own_models(names: Iterable[str], folder: Path) -> None:
    """`folder` is this account's alone, since whoever could write there could run code in the workers."""
    if not (classes := {name: OWN_MODELS[name] for name in names if name in OWN_MODELS}):
        return
    modules = {sys.modules[each.__module__] for each in classes.values() if each.__module__ in sys.modules}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        (folder / _FILE).write_bytes(cloudpickle.dumps(classes))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f'Cannot send {", ".join(classes)} to the workers: {error}. Give the model as "FILE.py:CLASS", '
            "which each worker imports for itself."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def receive_own_models(folder: Path) -> None:
    if (folder / _FILE).exists():
        for name, sent in pickle.loads((folder / _FILE).read_bytes()).items():
            find_model(name)  # its file may do more than define it, such as register an operator
            OWN_MODELS[name] = sent
