"""Python runs this as it starts, since `dgnn record` puts its folder first on PYTHONPATH."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

_FOLDER, _PACKAGE = Path(__file__).parent, "_dgnn_probe"


def _load_probe() -> None:
    spec = importlib.util.spec_from_file_location(_PACKAGE, _FOLDER.parent / "__init__.py")
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{_PACKAGE}.inject").await_torch()


sys.path[:] = [entry for entry in sys.path if os.path.normpath(entry) != str(_FOLDER)]
if sys.version_info >= (3, 10):  # noqa: UP036
    _load_probe()
# The program's own, which this one hid. If there is none, `site` expects the ImportError.
del sys.modules[__name__]
importlib.import_module(__name__)
