import dataclasses

import pytest

from engine.analysis.simulate.pass_model import Costs, simulate_pass
from engine.analysis.simulate.simulator import Operation, Phase, simulate
from engine.strategies.named import STRATEGIES, named_strategy

LOCAL = {
    "plan": 0.0,
    "fetch": 3.0,
    "read": 2.0,
    "update": 1.0,
    "write": 1.0,
    "embed": 2.0,
    "backward": 3.0,
    "step": 1.0,
}
SPARE_CORES = Costs(
    mode="cpu",
    local=LOCAL,
    gap=0,
    launch=0,
    overhead=0,
    measured_buffer_batches=4,
    planners=1,
    threads=4,
    cores=16,
)


def steady_ms(name, depth, **changes):
    costs, strategy = dataclasses.replace(SPARE_CORES, **changes), named_strategy(name, depth)
    short, long = (simulate_pass(costs, strategy, steps, buffer_batches=12).ms for steps in (36, 72))
    return (long - short) / 36


def test_operations_share_cores_and_the_link_and_wait_for_each_other():
    operations = {
        "wide": Operation((Phase(4, cores=2),), ()),
        "narrow": Operation((Phase(1, cores=2), Phase(3, on_link=True)), ()),
        "send": Operation((Phase(3, on_link=True),), ()),
        "last": Operation((Phase(1),), ("wide", "narrow"), delay_ms=0.5),
    }
    assert simulate(operations, cores=2) == {
        "wide": (0, 5),
        "narrow": (0, 6),
        "send": (0, 4),
        "last": (6.5, 7.5),
    }


@pytest.mark.parametrize(
    ("name", "depth", "expected"),
    [
        ("dedup", 0, 13),
        ("prefetch", 0, 10 + 1 / 12),  # fetch hides behind write, step and read, except after a plan
        ("prefetch", 1, 10),
        ("lookahead", 1, 7),
    ],
)
def test_each_strategy_hides_what_its_edges_allow(name, depth, expected):
    assert steady_ms(name, depth) == pytest.approx(expected)


def test_nothing_is_hidden_without_a_core_to_hide_it_on():
    assert steady_ms("lookahead", 1, cores=4) == pytest.approx(13)


def test_stages_on_one_link_cannot_overlap_each_other():
    assert steady_ms(
        "lookahead", 2, on_link={"fetch": 8, "read": 8}, local={**LOCAL, "fetch": 0, "read": 0}
    ) == (pytest.approx(16))


def test_under_replay_the_host_bounds_a_pipeline_whose_plan_and_launch_outlast_a_graph():
    slow_plan = {"mode": "replay", "local": {**LOCAL, "plan": 20.0}, "measured_buffer_batches": 12}
    assert steady_ms("lookahead", 1, **slow_plan) == pytest.approx(20)
    assert steady_ms("dedup", 0, **slow_plan, launch=12) == pytest.approx(20 + 1 + 13)


@pytest.mark.parametrize("mode", ["cpu", "eager", "replay"])
@pytest.mark.parametrize("name", STRATEGIES)
def test_no_task_starts_before_what_it_waits_for(name, mode):
    costs = dataclasses.replace(SPARE_CORES, mode=mode, local={**LOCAL, "plan": 1, "relay": 1, "sync": 4})
    tasks = simulate_pass(costs, named_strategy(name, 2), steps=29, buffer_batches=12, chunks=2).tasks
    ends = {(task.stage, batch): end for task, _, end in tasks for batch in task.batches}
    waits = [(start, wait) for task, start, _ in tasks for wait in task.waits if task.stage != "plan"]
    assert len(waits) > 300 and all(ends[wait] <= start for start, wait in waits)
