"""A digest of all that Numba compiles a kernel from.

Numba copies into a kernel every function that it calls and the value of every global that those read, from
whatever file. They are read here from memory, not from the files, which may have changed since the import.
"""

import dis
import hashlib
import inspect
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types

_LIBRARIES = ("llvmlite", "numba", "numpy")  # Numba has its own code for their functions


def digest(value: Any) -> str:
    """`value` is a kernel, a signature, or anything that a kernel may name."""
    return hashlib.sha256(repr(_describe(value, [])).encode()).hexdigest()[:20]


def _describe(value: Any, seen: list[Any]) -> Any:
    match value:
        case types.BaseNamedTuple():  # its name leaves out its fields
            return value.name, _describe((value.instance_class, value.types), seen)
        case types.BaseTuple():
            return _describe(value.types, seen)
        case type():
            return repr(value), _describe(
                [getattr(value, a, ()) for a in ("_fields", "_field_defaults")], seen
            )
        case tuple() | list():
            return _describe(type(value), seen) if hasattr(value, "_fields") else None, [
                _describe(item, seen) for item in value
            ]
        case dict():
            return _describe(sorted(value.items()), seen)
        case set() | frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return value.dtype, value.shape, value.tobytes()
        case CodeType():
            return value.co_code, value.co_names, value.co_varnames, _describe(value.co_consts, seen)
        case _ if callable(value) and isinstance(inspect.unwrap(value), FunctionType):
            return _describe_function(value, seen)
    return repr(value)


def _describe_function(compiled: Any, seen: list[Any]) -> Any:
    function = inspect.unwrap(compiled)
    if function.__module__.partition(".")[0] in _LIBRARIES:
        return function.__module__, function.__qualname__
    if compiled in seen:
        return seen.index(compiled)
    seen.append(compiled)
    options = [getattr(compiled, name, None) for name in ("targetoptions", "locals")]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    named = [_look_up(path, function.__globals__) for path in _global_paths(function.__code__)]
    return _describe([function.__code__, function.__defaults__, options, cells, named], seen)


@cache
def _global_paths(code: CodeType) -> list[list[str]]:
    """Each global that the code reads, with the attributes that follow it, as in `cpu.GRAIN`."""
    paths: list[list[str]] = []
    path: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            paths.append(path := [instruction.argval])
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            path = []
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return paths + [path for inner in nested for path in _global_paths(inner)]


def _look_up(path: list[str], namespace: dict[str, Any]) -> Any:
    value = namespace.get(path[0])  # None for a builtin
    for name in path[1:]:
        if isinstance(value, ModuleType | type):
            value = getattr(value, name)
    return value
