"""Refuses a strategy that could hang, or race on a buffer, and names the stages."""

import dataclasses
import graphlib
import math
from itertools import pairwise

from engine.errors import InputError
from engine.strategies.strategy import COMPUTING, Edge, Strategy
from engine.strategies.unroll import unroll

# (stage, what it follows, in this batch or so many before, why)
_DATA_FLOW = (
    ("update", "fetch", 0, "whose features it uses"),
    ("update", "read", 0, "whose rows it uses"),
    ("update", "relay", 0, "whose rows it uses"),
    ("update", "step", 1, "whose weights it uses"),
    ("relay", "read", 0, "whose buffer it completes"),
    ("relay", "update", 1, "whose rows it forwards"),
    ("write", "update", 0, "whose rows it writes"),
    ("embed", "update", 0, "whose memories it uses"),
    ("backward", "embed", 0, "whose loss it differentiates"),
    ("sync", "backward", 0, "whose gradients it sums"),
    ("step", "backward", 0, "whose gradients it applies"),
)
_BUFFERS = (("fetch", "backward", "features"), ("read", "backward", "rows"), ("update", "write", "new rows"))
_WITHOUT_PLAN = ("plan", "sync", "step")


def check(strategy: Strategy) -> None:
    """`strategy` is as a run has it: at its depth, and fitted to its workers or snapshots."""
    checks = (_lanes, _cycle, _data_flow, _memory, _buffers, _tapes)
    alone = dataclasses.replace(strategy, takes_turns=False)
    if fault := next(filter(None, (find(alone) for find in checks)), None) or _turns(strategy):
        depth = f" at depth {strategy.depth}" * strategy.uses_depth
        raise InputError(f"The strategy {strategy.name} cannot run{depth}: {fault}")


def _remedy(stage: str, term: str) -> str:
    return f'Add "{term}" to what {stage} comes after.'


def _lanes(strategy: Strategy) -> str | None:
    lanes = strategy.lanes

    def beside(stage: str) -> str:
        return ", ".join(other for other in lanes if other != stage and lanes[other] == lanes[stage])

    if apart := [stage for stage in COMPUTING if lanes[stage] != lanes["update"]]:
        return f"{', '.join(apart)} must share update's lane, since one hands its tensors to the next."
    if next(iter(lanes)) != "plan":
        return "plan must be listed first."
    if lanes["plan"] != lanes["update"] and beside("plan"):
        return (
            f"plan runs on the host, so it shares update's lane or none. Move {beside('plan')} off its lane."
        )
    if lanes["plan"] != "plan" and "plan" in lanes.values():
        return "the lane named plan is for that stage. Give the other a name of its own."
    for edge in strategy.edges:
        if edge.ahead and (edge.stage, edge.waits_for) != ("write", "read"):
            return f"{edge.stage} waits for {edge.term}, but only write may wait for a later batch's read."
        if edge.ahead and beside("write"):
            return (
                f"write waits for a later batch, which would hold up {beside('write')}. Give it its own lane."
            )
    return None


def _cycle(strategy: Strategy) -> str | None:
    buffer = strategy.depth + 2
    batches = 3 * buffer
    before: dict[tuple[str, int], set[tuple[str, int]]] = {}
    last: dict[str, tuple[str, int]] = {}
    early = None
    for stage, covered, lane, waits in unroll(strategy, batches, buffer):
        needed = {(other, at - at % buffer * (other == "plan")) for other, at in waits}
        early = early or next(((stage, other) for other, at in needed if (other, at) not in before), None)
        before[stage, covered.start] = needed | {last[lane]} if lane in last else needed
        last[lane] = (stage, covered.start)
    try:
        graphlib.TopologicalSorter(before).prepare()
    except graphlib.CycleError as error:
        ring = error.args[1][::-1]
        first = min(at for _, at in ring)
        names = [f"{stage}[i{f'+{at - first}' * (at > first)}]" for stage, at in ring]
        return (
            f"it has a cycle, in which each waits for the next: {' → '.join(names)}. A lane's order counts."
        )
    return early and f"{early[0]} waits for {early[1]}, so list it after that stage."


def _turns(strategy: Strategy) -> str | None:
    """With no cycle, each collective comes. With each after the last, they come in one order everywhere."""
    if not strategy.sending_stages:
        return None
    chunked, batches = strategy.in_chunks(2), strategy.depth + 2
    sending = [task for task in unroll(chunked, 3 * batches, batches) if task.stage in chunked.sending_stages]
    for earlier, later in pairwise(sending):
        if (earlier.stage, earlier.batches.start) not in later.waits:
            return f"{later.stage} and {earlier.stage} may send in another order on each worker."
    return _cycle(chunked)


def _data_flow(strategy: Strategy) -> str | None:
    lag, lanes = strategy.lags(), strategy.lanes
    summed = ("step", "sync", int(strategy.late_gradients), "whose gradients it applies")
    for stage, other, back, why in (*_DATA_FLOW, summed):
        if lag.get((stage, other), 0) > back:
            term = Edge(stage, other, back).term
            return f"{stage} may start before {term}, {why}. {_remedy(stage, term)}"
    planned = [edge.stage for edge in strategy.edges if edge == Edge(edge.stage, "plan")]
    planned += [stage for stage in lanes if stage != "plan" and lanes[stage] == lanes["plan"]]
    for stage in filter(lanes.__contains__, ("fetch", "read")):
        if not any(stage == other or lag.get((stage, other)) == 0 for other in planned):
            return f"{stage} may start before its plan is made. {_remedy(stage, 'plan')}"
    return None


def _memory(strategy: Strategy) -> str | None:
    if "write" not in strategy.lanes:
        return None
    stale = any(edge.ahead for edge in strategy.edges)
    if stale and "relay" in strategy.lanes:
        return "relay forwards the writes that write's wait for a later read would hide. Leave one out."
    unseen = strategy.forwarded_batches + strategy.stale_batches
    if strategy.lags()["read", "write"] > 1 + unseen:
        term = Edge("read", "write", 1, plus_depth=stale or "relay" in strategy.lanes).term
        forward = "" if unseen else " To read further ahead, add a relay stage, as lookahead does."
        return f"read may take a row while write is changing it. {_remedy('read', term)}{forward}"
    if stale and "read" not in strategy.leading_stages():
        return "write waits for read[i+d], so read must be free to run the whole depth ahead of update."
    return None


def _buffers(strategy: Strategy) -> str | None:
    lag = strategy.lags()
    for stage, user, contents in _BUFFERS:
        if lag.get((stage, user)) == math.inf:
            return (
                f"{stage} may run any number of batches ahead, and overwrite the buffer of {contents} that "
                f"{user} is still using. {_remedy(stage, f'{user}[i-1-d]')}"
            )
    return None


def _tapes(strategy: Strategy) -> str | None:
    lag = strategy.lags()
    awaited = [edge.waits_for for edge in strategy.edges if edge.stage == "plan"]
    for stage in reversed(strategy.lanes):
        if stage not in _WITHOUT_PLAN and not any(
            other == stage or lag.get((other, stage)) == 0 for other in awaited
        ):
            return (
                f"plan may overwrite the plan buffer that {stage} is still using. "
                f"{_remedy('plan', f'{stage}[i-2-d]')}"
            )
    return None
