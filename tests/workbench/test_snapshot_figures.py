import numpy as np

from engine.report.figures.curves import loss_figure
from engine.report.figures.snapshot_transfers import (
    aggregations_figure,
    bytes_figure,
    overlap_figure,
    sent_figure,
)
from engine.report.figures.timeline import timeline_figure
from engine.report.window import cut_window
from engine.util.words import byte_size
from tests.profiles import DIFFERENCE_BYTES, WHOLE_BYTES, joined, made_up_profile, made_up_snapshot_profile


def labels(figure):
    return [note.text for note in figure.layout.annotations]


def test_overlap_has_a_gap_where_nothing_was_compared():
    serial, dedup = made_up_snapshot_profile().runs[:2]
    (line,) = overlap_figure(dedup).data
    np.testing.assert_array_equal([line.x[:4], line.y[:4]], [[37, 38, 39, 40], [np.nan, 75, 20, 75]])
    assert overlap_figure(serial) is None


def test_a_difference_and_what_it_saved_make_up_the_whole():
    whole, difference, saved = sent_figure(made_up_snapshot_profile().runs[1]).data
    assert (list(whole.x), set(whole.y)) == ([37, 39], {WHOLE_BYTES})
    assert list(difference.x) == list(saved.x) == [38, *range(40, 48)]
    assert (set(difference.y), set(np.add(difference.y, saved.y))) == ({DIFFERENCE_BYTES}, {WHOLE_BYTES})


def test_savings_in_the_first_epoch_and_in_later_ones():
    run = made_up_snapshot_profile(cache_slots=7).runs[1]
    assert labels(bytes_figure(run)) == ["80.0 kB", "14.0 kB · 82% saved", "5.50 kB · 93% saved"]
    assert labels(aggregations_figure(run)) == ["4", "1.38 · 66% saved", "0.5 · 88% saved"]
    run.snapshots = run.snapshots[:0]
    assert (labels(bytes_figure(run))[2], bytes_figure(run).data[0].y) == ("not recorded", (0, 1))
    assert aggregations_figure(made_up_snapshot_profile("dysat").runs[1]) is None


def test_each_task_has_its_own_loss_axis():
    runs = joined(made_up_profile(), made_up_snapshot_profile(task="signals")).runs
    figure = loss_figure(runs, "signals")
    assert figure.layout.yaxis.title.text == "Loss (mean squared error)"
    assert [line.meta for line in figure.data] == [run.label for run in runs[4:]]
    assert figure.data[0].line.width > figure.data[1].line.width


def test_a_snapshot_span_speaks_of_steps_and_nodes_beside_an_event_models_batches_and_rows():
    runs = joined(made_up_profile(), made_up_snapshot_profile()).runs[1::4]
    bars = {trace.meta: trace for trace in timeline_figure(runs, cut_window(runs, 0, 1000)).data}
    assert bars["update"].customdata[0][::2] == ["batch 40", "<br>1,000 rows"]
    assert bars["update"].customdata[8][::2] == ["the step that ends at snapshot 40", "<br>900 nodes"]
    assert bars["plan"].customdata[2][0] == "the steps that end at snapshots 40 to 43"


def test_sizes_keep_three_digits():
    shown = [byte_size(value) for value in (0, 16, 999.7, 99_960, 1_760_000, 2e12)]
    assert shown == ["0 bytes", "16 bytes", "1.00 kB", "100 kB", "1.76 MB", "2,000 GB"]
