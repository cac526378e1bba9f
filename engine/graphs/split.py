"""Where a graph's events divide into training, validation and test."""

import numpy as np

_TRAINING_PERCENT = 70
_TRAINING_AND_VALIDATION_PERCENT = 85
_LARGEST_MOVE_PERCENT = 5


def split_points(times: np.ndarray) -> tuple[int, int]:
    """The end of the training events and the end of the validation events, given sorted times.

    Events that share a time stay on the earlier side, unless that would empty a part or distort the
    shares; then plain counts decide. Three events are enough for one in each part.
    """
    events = len(times)
    training = max(1, min(events * _TRAINING_PERCENT // 100, events - 2))
    validation = min(events, max(training + 1, events * _TRAINING_AND_VALIDATION_PERCENT // 100))
    by_time = np.searchsorted(times, times[[training - 1, validation - 1]], side="right").tolist()
    moved = max(by_time[0] - training, by_time[1] - validation)
    if by_time[0] < by_time[1] < events and moved * 100 <= events * _LARGEST_MOVE_PERCENT:
        return by_time[0], by_time[1]
    return training, validation
