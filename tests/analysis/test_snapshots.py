import dataclasses

import pytest

import engine
from engine.analysis.compare.snapshot_savings import costs, reads_one_snapshot, sending, snapshot_runs
from engine.analysis.workloads import baseline_names, graph_sizes, step_facts
from engine.report.run_table import run_table, settings
from tests.profiles import (
    DIFFERENCE_BYTES,
    SIGNAL_BYTES,
    WHOLE_BYTES,
    joined,
    made_up_profile,
    made_up_snapshot_profile,
)


def dedup(model="tgcn", **options):
    return made_up_snapshot_profile(model, **options).runs[1]


def test_each_snapshot_counts_once_however_often_it_is_sent():
    serial, run = made_up_snapshot_profile().runs[:2]
    sent = 2 * WHOLE_BYTES + 9 * DIFFERENCE_BYTES
    assert sending(run) == pytest.approx((11, 9, 11, (9 * 0.75 + 0.2) / 10, sent, 11 * WHOLE_BYTES))
    assert sending(serial) == (11, 0, 0, None, 11 * WHOLE_BYTES, 11 * WHOLE_BYTES)


def test_later_epochs_of_tgcn_move_only_the_signals_to_forecast():
    run = dedup(task="signals")
    assert costs(run).later_epochs == (19 * SIGNAL_BYTES / 8, 0)  # with each node's own history
    run.config = dataclasses.replace(run.config, own_history=False)
    serial, first, later = costs(run)
    assert serial == (4 * WHOLE_BYTES + 5 * SIGNAL_BYTES, 4)
    assert first == ((2 * WHOLE_BYTES + 9 * DIFFERENCE_BYTES + 19 * SIGNAL_BYTES) / 8, 11 / 8)
    assert later == (SIGNAL_BYTES, 0)


def test_what_does_not_apply_or_was_not_recorded_is_missing():
    assert [cost.aggregations for cost in costs(dedup("dysat"))] == [None] * 3
    run = dedup()
    run.snapshots = run.snapshots[:0]
    assert costs(run).later_epochs is None


@pytest.mark.parametrize(
    ("graph", "model", "options"),
    [
        ("epidemic", "tgcn", {}),
        ("communities", "tgcn", {"cache": 1, "stride": "1000"}),
        ("epidemic", "evolvegcn", {}),
    ],
)
def test_the_bytes_of_later_epochs_are_those_that_training_moves(graph, model, options):
    """The analysis cannot import the models, so this holds what it assumes of them."""
    options = {"model": model, "strategy": "dedup", "dim": 32, "device": "cpu", "threads": 1, **options}
    (run,) = engine.compare(graph, steps=1000, repeats=2, **options).runs
    one, two = (engine.train(graph, epochs=epochs, **options).bytes_moved for epochs in (1, 2))
    assert costs(run).later_epochs.bytes * run.steps == pytest.approx(two - one)
    assert run.snapshots["cached"].all() == ("cache" not in options)
    assert reads_one_snapshot(run) == (model == "evolvegcn")


def test_one_run_stands_for_all_that_send_alike():
    profile = joined(made_up_profile(), made_up_snapshot_profile(), made_up_snapshot_profile("dysat"))
    profile.runs[7].config = dataclasses.replace(profile.runs[7].config, cache=0)
    assert [run.label for run in snapshot_runs(profile.runs)] == [
        "dedup, tgcn",
        "lookahead, depth 2, tgcn",
        "dedup, dysat",
    ]
    assert [run.label for run in snapshot_runs(profile.runs[4:5])] == ["serial, tgcn"]


def test_a_run_is_described_only_by_the_settings_of_its_model():
    runs = made_up_snapshot_profile().runs
    assert (graph_sizes(runs), step_facts(runs)) == (
        {"made-up": "64 snapshots"},
        ["tgcn", "4 snapshots a step"],
    )
    assert not {"batch size", "neighbours", "window"} & settings(runs)[0].keys()
    assert not {"snapshots", "cache"} & settings(made_up_profile().runs)[0].keys()


def test_a_profile_of_both_kinds_keeps_their_rates_and_settings_apart():
    runs = joined(made_up_profile(), made_up_snapshot_profile(task="signals")).runs
    assert graph_sizes(runs) == {"made-up": "20,000 events or 64 snapshots"}
    assert step_facts(runs) == ["tgn and tgcn", "batch 200", "4 snapshots a step"]
    rates = run_table(runs)[["Events a second", "Node signals a second"]]
    assert rates.notna().to_numpy().tolist() == [[True, False]] * 4 + [[False, True]] * 4
    assert [str(size) for size in settings(runs)[1]["batch size"][3:5]] == ["200", "<NA>"]


def test_baselines_are_named_by_what_tells_them_apart():
    event, short, long = made_up_profile().runs[0], dedup(), dedup()
    assert baseline_names([event, short]) == ["tgn", "tgcn"]
    short.config, long.config = (dataclasses.replace(short.config, window=size) for size in ("1d", "7d"))
    assert baseline_names([event, short, long]) == ["tgn", "tgcn, window 1d", "tgcn, window 7d"]
