"""Converts JSON to objects and arrays of finite numbers, or says which value is not one."""

import json
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.graphs.formats.decode import read_text
from engine.graphs.formats.unpack import File
from engine.graphs.table import Remarks, quote

_LARGEST = float(np.finfo(np.float32).max)


def read_json(file: File, remarks: Remarks) -> Any:
    text = read_text(file, remarks)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        remedy = "Mend it there, or copy it again if it is cut short."
        if error.msg == "Extra data":
            remedy = "If each line is an event, save them as delimited text, such as CSV."
        raise InputError(
            f"It is not valid JSON, at line {error.lineno}, column {error.colno}: {error.msg}. {remedy}"
        ) from error
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError("Its JSON nests too deeply, or has a number of thousands of digits.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Left alone, `json` keeps the last, and a snapshot would vanish."""
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"The key {quote(key)} is given twice in one object. Give each once.")
    return found


def read_array(value: Any, where: str, gaps: bool = False) -> NDArray[np.float64]:
    """Nested lists as one array, whose numbers all fit in float32. With `gaps`, null and NaN give NaN."""
    if not isinstance(value, list):
        raise InputError(f"{where} is {_shown(value)}, where a list should be. Mend it.")
    try:
        array = np.array(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf" or not (np.abs(array) <= _LARGEST).all():
        _check_each(value, where, 0, gaps)
    return np.asarray(array, np.float64)


def _check_each(value: Any, where: str, depth: int, gaps: bool) -> tuple[int, ...]:
    """The shape of a value. Slow, so only for finding a fault."""
    if (isinstance(value, int | float) and abs(value) <= _LARGEST) or (
        gaps and (value is None or value != value)
    ):
        return ()
    if not isinstance(value, list) or depth > 3:
        raise InputError(f"{where} is {_shown(value)}, not a finite number that fits in float32. Replace it.")
    shapes = [_check_each(item, f"{where}[{index}]", depth + 1, gaps) for index, item in enumerate(value)]
    return (len(value), *common_shape(shapes, f"{where}[{{}}]"))


def common_shape(shapes: list[tuple[int, ...]], where: str) -> tuple[int, ...]:
    """`where` has braces for a position."""
    usual = Counter(shapes).most_common(1)[0][0] if shapes else ()
    for index, shape in enumerate(shapes):
        if shape != usual:
            raise InputError(
                f"{where.format(index)} has {_size(shape)}, but {where.format(shapes.index(usual))} has "
                f"{_size(usual)}. Give them all the same length."
            )
    return usual


def _size(shape: tuple[int, ...]) -> str:
    return f"{' by '.join(map(str, shape))} value(s)" if shape else "a bare number"


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return f"the text {quote(value)}" if isinstance(value, str) else json.dumps(value)[:40]
