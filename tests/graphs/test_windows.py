import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.graphs.load import load_events, load_graph
from engine.graphs.load_snapshots import as_snapshots
from engine.graphs.load_static import load_static_graph
from engine.graphs.windows import check_lengths, cut_snapshots
from tests.support import dgnn

HOURS = np.arange(0, 240, 5)


def events_at(times):
    nodes = np.arange(len(times))
    return load_graph((nodes % 7, nodes % 5, times))


@settings(max_examples=120, deadline=None)
@given(
    times=st.lists(st.integers(-20, 40), min_size=2, max_size=40).map(sorted),
    window=st.integers(1, 16),
    stride=st.integers(1, 12),
    timed=st.booleans(),
)
def test_cuts_match_brute_force(times, window, stride, timed):
    # Durations are in half seconds, so that boundaries fall both on times and between them.
    places = [2 * (time - times[0]) for time in times] if timed else range(len(times))
    lengths = [f"{size / 2}s" if timed else str(size) for size in (window, stride)]
    expected = []
    for start in range(0, 200, stride):
        if stride > window and start + window > (places[-1] if timed else len(times)):
            break
        expected.append([event for event, place in enumerate(places) if start <= place < start + window])
        if stride <= window and start + window > places[-1]:
            break
    if len(expected) < 2:
        with pytest.raises(InputError, match="shorter"):
            cut_snapshots(events_at(times), *lengths)
        return
    cut, events = cut_snapshots(events_at(times), *lengths), list(range(len(times)))
    links = [[event for event in later if event not in earlier] for earlier, later in pairwise(expected)]
    assert [events[start:stop] for start, stop in cut.link_bounds()] == links
    if stride <= window:
        assert [event for part in (expected[0], *links) for event in part] == events
    for inputs, targets in zip(expected, links, strict=False):
        while inputs and targets and times[inputs[-1]] == times[targets[0]]:
            inputs[:] = [event - 1 for event in inputs if event]
    assert [events[cut.edges_of(k)] for k in range(cut.snapshots)] == expected
    warnings = " ".join(cut.warnings)
    assert ("are skipped" in warnings) == (stride > window)
    assert (f"{expected.count([])} of the {len(expected)} snapshots" in warnings) == ([] in expected)


@pytest.mark.parametrize(
    ("times", "said"),
    [
        (1_700_000_000 + HOURS * 3600, "Unix seconds, from 2023-11-14"),
        (1_700_000_000.1 + HOURS * 3600, "Unix seconds"),
        ((1_700_000_000 + HOURS * 3600) * 10**3, "Unix milliseconds"),
        ((1_700_000_000 + HOURS * 3600) * 10**6, "Unix microseconds"),
        ((1_700_000_000 + HOURS * 3600) * 10**9 + 1, "Unix nanoseconds"),
        (pd.Series(pd.Timestamp("1960-01-01") + pd.to_timedelta(HOURS, "h")), "Dates are read"),
    ],
)
def test_durations_follow_the_unit_of_the_times(times, said):
    cut = cut_snapshots(load_graph(events_at(times), rows=48), "2.5d", "1200min")
    assert cut.bounds.tolist() == [[4 * k, 4 * k + 12] for k in range(10)]
    assert said in " ".join(cut.notes)
    assert not cut.warnings


def test_times_of_unknown_unit_are_not_read_silently():
    assert "taken as seconds" in cut_snapshots(events_at(HOURS), "60s").warnings[0]
    assert not cut_snapshots(events_at(HOURS), "12").warnings


def test_boundaries_are_exact():
    tenths = cut_snapshots(events_at(np.arange(30) / 10), "0.1s", "0.1s")
    assert tenths.bounds.tolist() == [[k, k + 1] for k in range(30)]
    nanoseconds = 1_700_000_000 * 10**9 + np.array([0, 10**9 - 1, 10**9])
    assert cut_snapshots(events_at(nanoseconds), "1s", "1s").bounds.tolist() == [[0, 2], [2, 3]]


@pytest.mark.parametrize(
    ("asked", "resolved"),
    [
        ((None, None), ("60", "15")),
        (("10", None), ("10", "2")),
        (("3", None), ("3", "1")),
        ((None, "50"), ("200", "50")),
        (("1 week", None), ("1w", "0.25w")),
        ((None, "30m"), ("120min", "30min")),
    ],
)
def test_the_resolved_lengths_give_the_same_cut(asked, resolved):
    graph = events_at(np.arange(1000) * 3600)
    cut = cut_snapshots(graph, *asked)
    assert (cut.window, cut.stride) == resolved
    assert cut_snapshots(graph, *resolved).fingerprint == cut.fingerprint
    assert cut.src is graph.src and cut.symmetric


@pytest.mark.parametrize(("events", "snapshots"), [(2, 2), (10, 9), (5000, 64)])
def test_the_default_suits_any_size(events, snapshots):
    assert cut_snapshots(events_at(np.arange(events))).snapshots == snapshots


@pytest.mark.parametrize("bad", ["", "0", "0s", "-5", "2.5", "1M", "3y", "nan", "d", "1d2h", "9" * 40])
def test_a_misspelt_length_is_refused(bad):
    with pytest.raises(InputError, match="--stride takes"):
        check_lengths(None, bad)


@pytest.mark.parametrize(
    ("window", "stride", "message"),
    [
        ("10", "1d", "two counts, or two durations"),
        ("48", None, "has 48 event.*shorter --window"),
        ("2w", None, r"spans 9\.79d.*shorter --window"),
        ("1d", "0.000001s", "limit is 1,000,000.*longer --stride"),
    ],
)
def test_a_cut_that_cannot_work_is_refused(window, stride, message):
    with pytest.raises(InputError, match=message):
        cut_snapshots(events_at(HOURS * 3600), window, stride)


def test_each_kind_of_graph_goes_only_where_it_fits():
    sequence = as_snapshots(events_at(HOURS), "8", None)
    assert as_snapshots(load_graph(sequence), None, None) is sequence
    assert (load_static_graph(sequence).edges, load_static_graph(sequence).symmetric) == (48, True)
    with pytest.raises(InputError, match="Leave out --stride"):
        as_snapshots(sequence, None, "2")
    with pytest.raises(InputError, match="--model tgcn, evolvegcn or dysat"):
        load_events(sequence)
    with pytest.raises(InputError, match="static graph"):
        as_snapshots(load_graph(pd.DataFrame({"src": [1], "dst": [2]})), None, None)


def test_inspect_shows_a_cut(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text("src,dst,time\n1,2,2024-01-01\n2,3,2024-01-01\n3,1,2024-01-03\n")
    expected = {
        "kind": "snapshots",
        "nodes": 3,
        "edges": 3,
        "snapshots": 3,
        "signals": 0,
        "empty_snapshots": 1,
        "edges_per_snapshot": {"min": 0, "median": 1, "max": 2},
    }
    shown = json.loads(dgnn("inspect", path, "--window", "1d", "--stride", "24h", "--json").stdout)
    assert expected.items() <= shown.items()
