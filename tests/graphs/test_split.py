import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.graphs.split import has_three_times, split_points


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
        (times_tied((60, 76)), (76, 85)),
        (times_tied((66, 80)), (66, 85)),
        (times_tied((80, 100)), (70, 80)),
        (times_tied((1, 99)), (1, 99)),
        (np.arange(100) // 20, (60, 80)),
        (np.arange(100) // 50, (70, 85)),
        (np.zeros(100), (70, 85)),
        (np.arange(1), (1, 1)),
        (np.arange(2), (1, 2)),
        (np.arange(3), (1, 2)),
    ],
)
def test_a_part_ends_where_the_time_changes_unless_there_are_too_few_times(times, expected):
    assert split_points(times) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 30), min_size=3, max_size=200), st.integers(1, 12))
def test_no_part_is_empty_and_none_shares_a_time(times, coarseness):
    times = np.sort(times) // coarseness
    training, validation = split_points(times)
    assert 0 < training < validation < len(times)
    assert has_three_times(times) == (len(set(times)) >= 3)
    if has_three_times(times):
        assert times[training - 1] < times[training] and times[validation - 1] < times[validation]
