from itertools import pairwise, product

import pytest

from engine.errors import InputError
from engine.strategies.grid import expand_runs
from engine.strategies.named import STRATEGIES, named_strategy
from engine.strategies.unroll import graph_tasks, unroll


def ancestors(strategy, batches, buffer):
    """For each (stage, batch), all that must have ended before it starts."""
    found, last_in_lane = {}, {}
    for task in unroll(strategy, batches, buffer):
        direct = {*task.waits, *last_in_lane.get(task.lane, ())}
        before = direct.union(
            *(found[key] for key in direct)
        )  # a KeyError would mean a wait for a later task
        found.update({(task.stage, batch): before for batch in task.batches})
        last_in_lane[task.lane] = [(task.stage, batch) for batch in task.batches]
    return found


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("depth", [0, 1, 3, 8])
@pytest.mark.parametrize("workers", [False, True])
def test_no_buffer_is_reused_while_in_use(name, depth, workers):
    strategy = named_strategy(name, depth)
    strategy = (strategy.for_workers() if workers else strategy).in_chunks(3)
    slots = buffer = strategy.slots()
    before = ancestors(strategy, 5 * buffer, buffer)
    unseen = strategy.forwarded_batches + strategy.stale_batches

    def first(stage):
        return f"{stage}/0" if strategy.chunked else stage

    for batch in range(2 * buffer, 5 * buffer):
        assert ("backward", batch - slots) in before["fetch", batch] & before[first("read"), batch]
        assert {("write", batch - slots), ("step", batch - 1)} <= before[first("update"), batch]
        assert ("write", batch - unseen - 1) in before[first("read"), batch]
        assert {(stage, batch - 2 * buffer) for stage in strategy.lanes} <= before["plan", batch]


@pytest.mark.parametrize("depth", [0, 1, 4])
def test_lookahead_lets_read_run_exactly_its_depth_ahead(depth):
    before = ancestors(named_strategy("lookahead", depth), 30, 30)["read", 20]
    assert ("write", 19 - depth) in before
    assert not {("write", 20 - depth), ("embed", 19 - depth)} & before


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("depth", [0, 1, 3])
@pytest.mark.parametrize("extra", [0, 1])
def test_graphs_in_turn_run_each_task_once_and_after_all_that_it_waits_for(name, depth, extra):
    strategy = named_strategy(name, depth)
    buffer = strategy.slots()
    total = 3 * buffer + extra
    expected = {
        (task.stage, task.batches[0]): task
        for task in unroll(strategy, total, buffer)
        if task.stage != "plan"
    }
    done = set()
    for start in range(0, total, buffer):
        earlier_graphs = set(done)
        for task in graph_tasks(
            strategy, min(buffer, total - start), buffer, start == 0, start + buffer >= total
        ):
            key = (task.stage, start + task.batches[0])
            kept = {(stage, start + batch) for stage, batch in task.waits}
            assert key not in done and kept <= done
            assert {wait for wait in expected[key].waits if wait[0] != "plan"} <= kept | earlier_graphs
            done.add(key)
        if start == 0:
            assert ("fetch", buffer - 1) in done and ("step", buffer - strategy.depth) not in done
    assert done == expected.keys()


def test_microbatch_overlaps_reading_a_chunk_with_updating_the_last():
    before = ancestors(named_strategy("microbatch", 1).in_chunks(3), 8, 4)
    assert ("read/1", 5) in before["update/1", 5] and ("read", 5) not in before["update/1", 5]
    assert ("update/0", 5) not in before["read", 5]


def test_hierarchical_sums_gradients_during_the_whole_next_batch():
    before = ancestors(named_strategy("hierarchical", 1).for_workers(), 8, 4)
    assert ("read", 5) in before["sync", 4]
    assert ("sync", 4) in before["step", 5] and ("sync", 4) not in before["backward", 5]


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("depth", [0, 2])
def test_workers_send_in_one_order_with_replay_and_without(name, depth):
    strategy = named_strategy(name, depth).for_workers().in_chunks(2)
    names, buffer = ("read", "write", "sync", *["relay"] * bool(depth)), 2 * strategy.slots()
    before = ancestors(strategy, 2 * buffer, buffer)
    sending = [key for key in before if key[0].partition("/")[0] in names]
    assert all(earlier in before[later] for earlier, later in pairwise(sending))
    for lane in set(strategy.lanes.values()):
        assert list(unroll(strategy, 9, buffer, lane)) == [
            t for t in unroll(strategy, 9, buffer) if t.lane == lane
        ]
    for ends in product([False, True], repeat=2):
        held = [
            task
            for task in graph_tasks(strategy, buffer, buffer, *ends)
            if task.stage.partition("/")[0] in names
        ]
        for earlier, later in pairwise(held):
            assert earlier.lane == later.lane or (earlier.stage, earlier.batches.start) in later.waits


@pytest.mark.parametrize("depth", [0, 2])
def test_taking_turns_leaves_lookaheads_read_ahead(depth):
    before = ancestors(named_strategy("lookahead", depth).for_workers(), 30, 30)
    assert ("embed", 19 - depth) not in before["read", 20] and ("read", 20) in before["sync", 19 - depth]


def test_serial_does_one_thing_at_a_time():
    before = ancestors(named_strategy("serial", 4), 8, 4)
    assert ("step", 3) in before["plan", 4]
    assert ("step", 4) in before["fetch", 5]


def test_depth_multiplies_only_the_pipelined_strategies():
    runs = expand_runs({"strategy": ["serial", "lookahead"], "depth": [1, 2], "batch_size": (50, 60)})
    pairs = [("serial", 0), ("lookahead", 1), ("lookahead", 2)]
    assert [(run.batch_size, run.strategy, run.depth) for run in runs] == [
        (b, *p) for b in (50, 60) for p in pairs
    ]


def test_a_value_listed_twice_runs_twice():
    runs = expand_runs({"strategy": ["dedup", "dedup"], "depth": [1, 2]})
    assert len(runs) == 2 and runs[0] == runs[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": []}, "--depth is empty"),
        ({"seed": range(99)}, "the limit is 256"),
        ({"epochs": 2}, "--steps"),
    ],
)
def test_a_grid_that_cannot_run_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        expand_runs(options)
