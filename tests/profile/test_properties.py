"""Any sound profile comes back as it was saved, and no damaged one crashes whatever uses it."""

import dataclasses
import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import engine
from engine.errors import InputError
from engine.profile import packed
from engine.profile.checks import LARGEST
from engine.profile.profile import Profile
from engine.profile.run import COUNTER_COLUMNS, SPAN_COLUMNS, WAIT_COLUMNS, GraphInfo, Machine, Traffic, table
from tests.kernel_profiles import made_up_kernel_profile
from tests.profile import fuzzing
from tests.profiles import made_up_profile
from tests.traces import made_up_trace

# Shrinking a failure would take minutes.
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=15, phases=[Phase.generate])
RUN = made_up_profile(runs=[("lookahead", 2)], steps=2).runs[0]

names = st.text(max_size=12) | st.sampled_from(["1.50", "NULL", "nan", "a\0b", "'); DROP TABLE runs; --"])
counts, positive = st.integers(0, LARGEST), st.floats(1e-9, 1e9)
ids = st.integers(-(2**63), 2**63 - 1)
times = st.lists(counts, min_size=2, max_size=2).map(sorted)
facts = st.fixed_dictionaries(
    {
        "machine": st.builds(Machine, names, counts, st.none() | names, names, st.dictionaries(names, names)),
        "created": names,
        "command": names,
        "warnings": st.lists(names, max_size=2),
    }
)


def frames(columns, row):
    return st.lists(row, max_size=4).map(lambda rows: table(columns, rows))


@st.composite
def span(draw):
    stages = names.map("stage {}".format)  # a real one has a lane that it must lie on
    where = draw(st.tuples(ids, stages, counts, st.integers(1, 99), names, st.just(0)))
    return (*where, *draw(times), draw(counts), draw(counts))


runs = st.builds(
    dataclasses.replace,
    st.just(RUN),
    label=names,
    graph=st.builds(GraphInfo, names, names, counts, counts, counts),
    seconds=st.lists(positive, min_size=2, max_size=4),
    speedup=positive,
    losses=st.lists(st.floats(allow_nan=False), max_size=4),
    loss_gap=st.none() | st.floats(min_value=0),
    matches=st.none() | st.booleans(),
    ap=st.none() | st.floats(0, 1),
    traffic=st.builds(Traffic, counts, counts, gradient_bytes=counts),
    spans=frames(SPAN_COLUMNS, span()),
    waits=frames(WAIT_COLUMNS, st.tuples(ids, ids)),
    counters=frames(COUNTER_COLUMNS, st.tuples(positive, names, st.floats(-1e15, 1e15))),
)


def assert_same(actual, expected):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    elif dataclasses.is_dataclass(expected):
        for name, value in vars(expected).items():
            assert_same(getattr(actual, name), value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == expected and isinstance(actual, bool) == isinstance(expected, bool)


def assert_comes_back(profile, pack):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(packed, "FEWEST_ROWS", 1 if pack else 99):
        profile.save(path := Path(folder, "p.dgnn"))
        assert_same(engine.load_profile(path), profile)


@SEEDED
@given(st.lists(runs, min_size=1, max_size=2), facts, st.booleans())
def test_a_comparison_comes_back(runs, facts, pack):
    assert_comes_back(Profile(runs=runs, **facts), pack)


@settings(SEEDED, max_examples=8)
@given(names, positive, frames(SPAN_COLUMNS, span()), facts, st.booleans())
def test_a_kernel_profile_comes_back(name, ms, spans, facts, pack):
    profile = dataclasses.replace(made_up_kernel_profile(name), **facts)
    profile.schedules[0] = dataclasses.replace(profile.schedules[0], name=name, train_ms=ms, spans=spans)
    assert_comes_back(profile, pack)


@SEEDED
@given(st.lists(st.tuples(names, times, names, st.none() | st.integers(0, LARGEST))), facts, st.booleans())
def test_a_trace_comes_back(spans, facts, pack):
    made = made_up_trace(
        *[(stage, *ends, {"lane": lane, "batch": batch}) for stage, ends, lane, batch in spans]
    )
    assert_comes_back(dataclasses.replace(made, **facts), pack)


def test_a_damaged_profile_is_refused_or_can_be_used(tmp_path):
    sound = [data for data in fuzzing.originals(tmp_path) if len(data) < 200_000]  # larger ones take seconds
    opened = [fuzzing.run_case(number, sound, tmp_path, slow_share=0) for number in range(20)]
    assert 2 < sum(opened) < 18


@contextmanager
def room_for(size):
    """No file may grow past this size, as on a disk that is nearly full."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with mock.patch("sys.dont_write_bytecode", True):  # Python would keep a module's cut-off cache
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("suffix", ["dgnn", "nvtxt", "json", "csv", "pdf"])
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, suffix):
    profile, path = made_up_profile(runs=[("serial", 0)], steps=2), tmp_path / f"old.{suffix}"
    write = profile.save if suffix == "dgnn" else lambda path: engine.export(profile, path)
    write(path)
    old, cause = path.read_bytes(), r"Cannot write .*old.*(disk may be full|too large)"
    with pytest.raises(InputError, match=cause), room_for(len(old) // 2):
        write(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)
