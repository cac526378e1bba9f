"""Where a graph's events divide into training, validation and test."""

import numpy as np

_TRAINING_PERCENT = 70
_TRAINING_AND_VALIDATION_PERCENT = 85
_SMALL_MOVE_PERCENT = 5


def split_points(times: np.ndarray, counts: tuple[int, int] | None = None) -> tuple[int, int]:
    """The end of the training events and the end of the validation events, given sorted times.

    They are near `counts`, or else 70% and 85%. Each part holds whole times, and at least one. With fewer
    than three times counts decide, so that such a graph can still be timed; `has_three_times` says that it
    cannot be evaluated.
    """
    training, validation = counts or split_counts(len(times))
    if not has_three_times(times):
        return training, validation
    last = _start_of_time(times, len(times) - 1)
    training = min(
        max(_nearest_change(times, training), _end_of_time(times, 0)), _start_of_time(times, last - 1)
    )
    return training, min(max(_nearest_change(times, validation), _end_of_time(times, training)), last)


def split_counts(items: int) -> tuple[int, int]:
    """Likewise, of items that each have a time of their own. Three are enough for one in each part."""
    training = max(1, min(items * _TRAINING_PERCENT // 100, items - 2))
    return training, min(items, max(training + 1, items * _TRAINING_AND_VALIDATION_PERCENT // 100))


def has_three_times(times: np.ndarray) -> bool:
    return _end_of_time(times, 0) < _start_of_time(times, len(times) - 1)


def _nearest_change(times: np.ndarray, count: int) -> int:
    """A time that the count divides stays on the earlier side, unless that is far, and the further way."""
    start, end = _start_of_time(times, count - 1), _end_of_time(times, count - 1)
    return end if end - count <= max(count - start, len(times) * _SMALL_MOVE_PERCENT // 100) else start


def _start_of_time(times: np.ndarray, event: int) -> int:
    return int(np.searchsorted(times, times[event]))


def _end_of_time(times: np.ndarray, event: int) -> int:
    return int(np.searchsorted(times, times[event], side="right"))
