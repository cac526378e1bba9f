import pytest

from engine.analysis.compare.redundancy import redundancy
from engine.analysis.timeline.stage_times import overlapped_share, side_stages, stage_ms, stage_share
from engine.profile.run import SPAN_COLUMNS, table
from tests.profiles import made_up_profile


@pytest.fixture
def runs():
    return made_up_profile().runs


def test_a_plan_span_is_shared_among_the_batches_that_it_covers(runs):
    times = stage_ms(runs[1])
    assert (times["plan"], times["backward"]) == pytest.approx((0.15, 0.9))
    assert "relay" not in times


def test_a_trace_that_stops_early_gives_the_same_times(runs):
    whole = stage_ms(runs[1])
    runs[1].spans = runs[1].spans[runs[1].spans["batch"] < 44]
    assert stage_ms(runs[1]) == pytest.approx(whole)


def test_the_share_of_a_step_that_a_pipeline_could_hide(runs):
    assert side_stages(runs[1]) == []
    assert side_stages(runs[2]) == ["plan", "fetch", "read", "write"]
    assert stage_share(runs[1], side_stages(runs[2])) == pytest.approx(750 / 2770)


def test_overlap_counts_only_the_time_when_compute_is_busy(runs):
    spans = [("embed", 30, 50), ("update", 0, 10), ("read", 5, 35), ("write", 45, 55)]
    rows = [(i, stage, 0, 1, stage, 0, start, end, 0, 0) for i, (stage, start, end) in enumerate(spans)]
    runs[2].spans = table(SPAN_COLUMNS, rows)
    assert overlapped_share(runs[2]) == pytest.approx((5 + 5 + 5) / 40)
    assert overlapped_share(runs[1]) is None


def test_every_requested_row_is_read_forwarded_or_removed(runs):
    assert redundancy(runs[0])[:3] == (6600, 0, 0)
    assert redundancy(runs[3]) == pytest.approx((950, 50, 5600, (1000 + 950 + 250) * 800 / 1e6))
