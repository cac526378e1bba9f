import importlib
import sys

import pytest

import engine
from engine.kernels.precompile import SIGNATURES, compile_kernels
from engine.plan.jit import is_cached
from engine.plan.precompile import compile_planner
from engine.plan.rows import plan_rows

SOURCES = {
    "sizes": "import numpy as np\nSCALE = 2\nTABLE = np.zeros(2000, np.int64)\nUNUSED = 0\n",
    "pairs": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    first: int\n    second: int\n",
    "helpers": """
from engine.plan.jit import inner
from edited import sizes
from edited.sizes import TABLE

@inner()
def scaled(x, offset=0):
    return sizes.SCALE * x + TABLE[1000] + offset
""",
    "kernels": """
from engine.plan.jit import entry
from edited.helpers import scaled

@entry()
def scaled_first(pair):
    return scaled(pair.first)
""",
}


class Package:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "edited"]:
            del sys.modules[name]

    def start(self):
        """Import it as a new process would. The call returns the result, and whether the cache was used."""
        self.forget()
        kernel = importlib.import_module("edited.kernels").scaled_first
        pair = importlib.import_module("edited.pairs").Pair
        return lambda first=10: (kernel(pair(first=first, second=7)), bool(kernel.stats.cache_hits))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # Python misses an edit within the same second
    monkeypatch.syspath_prepend(tmp_path)
    yield (package := Package(tmp_path / "edited"))
    package.forget()


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("helpers", "+ offset", "+ offset + 1", 21),
        ("helpers", "offset=0", "offset=2", 22),
        ("sizes", "SCALE = 2", "SCALE = 3", 30),
        ("sizes", "UNUSED = 0", "TABLE[1000] = 5", 25),
        ("pairs", "first: int\n    second", "second: int\n    first", 20),
        ("helpers", "inner()", "inner(fastmath=True)", 20),
    ],
    ids=["code", "default", "constant", "array", "fields", "options"],
)
def test_a_change_in_another_file_compiles_the_kernel_again(package, name, old, new, expected):
    assert package.start()() == (20, False)
    package.edit(name, old, new)
    assert package.start()() == (expected, False)


def test_a_change_that_the_kernel_does_not_use_keeps_its_cache(package):
    package.start()()
    package.edit("sizes", "UNUSED = 0", "UNUSED = 1")
    package.edit("kernels", "@entry", "# A remark.\n@entry")
    assert package.start()() == (20, True)


def test_a_job_that_began_before_a_change_does_not_cache_old_code_as_new(package):
    old_job = package.start()
    package.edit("sizes", "SCALE = 2", "SCALE = 3")
    assert old_job() == (20, False)
    assert package.start()() == (30, False)
    assert len(list(package.folder.rglob("*.nbc"))) == 1


def test_jobs_that_compile_at_once_for_other_types_keep_their_own_code(package):
    cache = package.folder / "__pycache__"
    package.start()(10)
    of_integers = {path: path.read_bytes() for path in cache.iterdir()}
    for path in of_integers:  # so that the second job sees nothing of the first, which then writes last
        path.unlink()
    package.start()(1.25)
    for path, content in of_integers.items():
        path.write_bytes(content)
    assert (package.start()(1.25), package.start()(10)) == ((2.5, True), (20, True))


def test_what_is_compiled_ahead_is_what_training_calls():
    compile_planner()
    compile_kernels()
    kernels = [plan_rows, *SIGNATURES]
    before = [list(kernel.signatures) for kernel in kernels]
    engine.train("communities", steps=1, device="cpu")
    assert [kernel.signatures for kernel in kernels] == before and all(map(is_cached, kernels))
