import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.graphs.split import split_points


def times_tied(*ranges):
    times = np.arange(100)
    for start, end in ranges:
        times[start:end] = start
    return times


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (times_tied(), (70, 85)),
        (times_tied((68, 73), (84, 87)), (73, 87)),
        (times_tied((70, 80)), (70, 85)),
        (times_tied((60, 75)), (75, 85)),
        (times_tied((60, 76)), (70, 85)),
        (times_tied((80, 100)), (70, 85)),
        (np.zeros(100), (70, 85)),
        (np.arange(1), (1, 1)),
        (np.arange(2), (1, 2)),
        (np.arange(3), (1, 2)),
    ],
)
def test_ties_stay_earlier_unless_they_distort_the_parts(times, expected):
    assert split_points(times) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 30), min_size=3, max_size=200))
def test_no_part_is_empty(times):
    training, validation = split_points(np.sort(times))
    assert 0 < training < validation < len(times)
