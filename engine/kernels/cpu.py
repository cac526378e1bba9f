"""What the Numba kernels share: maths that the compiler can vectorise."""

import numpy as np

from engine.plan.hints import prefetch_at
from engine.plan.jit import inner

REASSOCIATE = {"reassoc", "contract", "nsz", "arcp"}
"""Lets sums vectorise. Unlike full fast-math, it keeps NaN and infinity meaningful."""

GRAIN = 16
"""The rows or roots that a thread takes at a time."""

# 1 / 2π in pieces of 29 bits: each one's product with a float32 is exact in float64.
_TURN_HIGH, _TURN_MIDDLE, _TURN_LOW = 0.15915494272485375, 3.6704158115630214e-10, 5.69002518269599e-19
_SHORT_ANGLE = 4e8  # below this, one float64 product places an angle within its turn to 1e-7
_LINE = 16  # the floats in a cache line
_F = np.float32


@inner(fastmath={"contract"}, forceinline=True)
def _cosine(turns: np.float64) -> np.float32:
    x = (_F(0.25) - abs(_F(turns - np.rint(turns)))) * _F(2 * np.pi)  # the cosine is sin(x), with |x| ≤ π/2
    square = x * x
    series = _F(1 / 362880) + square * _F(-1 / 39916800)
    series = _F(-1 / 6) + square * (_F(1 / 120) + square * (_F(-1 / 5040) + square * series))
    return x + x * square * series


@inner(fastmath={"contract"}, forceinline=True)
def sigmoid(value: np.float32) -> np.float32:
    """1 / (1 + exp(−value)), with exp as a power of two times a short series."""
    x = _F(-60) if value > 60 else _F(60) if value < -60 else -value  # written so that NaN stays NaN
    power = np.rint(x * _F(1.442695041))
    rest = (x - power * _F(0.693359375)) + power * _F(2.12194440e-4)  # ln 2, in two parts
    series = _F(1 / 24) + rest * (_F(1 / 120) + rest * (_F(1 / 720) + rest * _F(1 / 5040)))
    series = _F(1) + rest * (_F(1) + rest * (_F(1 / 2) + rest * (_F(1 / 6) + rest * series)))
    scale = np.int32((np.int32(power) + 127) << 23).view(np.float32)
    return _F(1) / (_F(1) + series * scale)


# Plain loops from zero: these vectorise, where a slice assignment or an offset index does not.


@inner(forceinline=True)
def copy(out: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = values[i]


@inner(fastmath={"contract"}, forceinline=True)
def time_code(out: np.ndarray, frequencies: np.ndarray, age: np.float32) -> None:
    """cos(frequencies × age), within 1e-6 for angles up to 1e18. The highest frequency comes first."""
    if abs(age * frequencies[0]) < _SHORT_ANGLE:
        for i in range(len(frequencies)):
            out[i] = _cosine(np.float64(frequencies[i] * age) * (0.5 / np.pi))
        return
    for i in range(len(frequencies)):
        angle = np.float64(frequencies[i] * age)
        high, middle = angle * _TURN_HIGH, angle * _TURN_MIDDLE
        out[i] = _cosine((high - np.rint(high)) + (middle - np.rint(middle)) + angle * _TURN_LOW)


@inner(fastmath=REASSOCIATE, forceinline=True)
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = _F(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner(fastmath={"contract"}, forceinline=True)
def add_scaled(out: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += factor * values[i]


@inner(forceinline=True)
def scale(out: np.ndarray, factor: np.float32) -> None:
    for i in range(len(out)):
        out[i] *= factor


@inner(forceinline=True)
def prefetch(row: np.ndarray) -> None:
    """Start loading a row that will soon be read, and that the CPU could not foresee."""
    for at in range(0, len(row), _LINE):
        prefetch_at(row, at)
