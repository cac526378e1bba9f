"""The built-in strategies. From `dedup` to `hierarchical` they follow Sven (Xia et al., HPDC 2023)."""

import dataclasses

from engine.config import RunConfig
from engine.errors import InputError
from engine.strategies.check import check
from engine.strategies.own import is_own, own_strategy
from engine.strategies.strategy import Edge, Strategy
from engine.util.options import unknown

_DATA_FLOW = (
    Edge("fetch", "plan"),
    Edge("read", "plan"),
    Edge("update", "fetch"),
    Edge("update", "read"),
    Edge("update", "step", 1),
    Edge("write", "update"),
    Edge("write", "write", 1),
    Edge("embed", "update"),
    Edge("backward", "embed"),
    Edge("sync", "backward"),
    Edge("step", "backward"),
)
_SYNC_FIRST = Edge("step", "sync")
_LATE_WRITE = (Edge("write", "backward"), Edge("read", "write", 1))
_FETCH_AHEAD = Edge("fetch", "backward", 1, plus_depth=True)
_ONE_LANE = dict.fromkeys(
    ("plan", "fetch", "read", "update", "embed", "backward", "write", "sync", "step"), "compute"
)

SERIAL = Strategy(
    name="serial",
    summary="The plain training loop: one thing at a time, with a node updated again each time it is used.",
    lanes=_ONE_LANE,
    edges=(*_DATA_FLOW, _SYNC_FIRST, *_LATE_WRITE, Edge("plan", "step", 1)),
    dedup=False,
)

DEDUP = Strategy(
    name="dedup",
    summary="Loads and updates each node once a batch, however often the batch uses it.",
    lanes=_ONE_LANE,
    edges=SERIAL.edges,
    dedup=True,
)

PREFETCH = Strategy(
    name="prefetch",
    summary="Like dedup, but samples and loads the next batches in the background.",
    lanes={**_ONE_LANE, "plan": "plan", "fetch": "fetch"},
    edges=(*_DATA_FLOW, _SYNC_FIRST, *_LATE_WRITE, _FETCH_AHEAD, Edge("plan", "step", 1, plus_depth=True)),
    dedup=True,
)

MICROBATCH = Strategy(
    name="microbatch",
    summary="Like prefetch, but reads node memory in chunks, updating one while it reads the next.",
    lanes={**PREFETCH.lanes, "read": "read", "write": "write"},
    edges=(*PREFETCH.edges, Edge("plan", "write", 1, plus_depth=True)),
    dedup=True,
    chunked=True,
)

HIERARCHICAL = dataclasses.replace(
    MICROBATCH,
    name="hierarchical",
    summary="Like microbatch, but sums gradients in the background, and so applies them a step late.",
    lanes={**MICROBATCH.lanes, "sync": "sync"},
    edges=(
        *(edge._replace(back=1) if edge == _SYNC_FIRST else edge for edge in MICROBATCH.edges),
        Edge("plan", "sync", 2, plus_depth=True),
    ),
    exact=False,
)

LOOKAHEAD = Strategy(
    name="lookahead",
    summary="Like prefetch, but also reads node memory ahead, and corrects whatever changed meanwhile.",
    lanes={
        "plan": "plan",
        "fetch": "fetch",
        "read": "read",
        "relay": "compute",
        "update": "compute",
        "write": "write",
        "embed": "compute",
        "backward": "compute",
        "sync": "compute",
        "step": "compute",
    },
    edges=(
        *_DATA_FLOW,
        _SYNC_FIRST,
        _FETCH_AHEAD,
        Edge("read", "write", 1, plus_depth=True),
        Edge("relay", "read"),
        Edge("relay", "update", 1),
        Edge("update", "relay"),
        # Even at depth 0, read(i + 1) overlaps embed(i), so the plan must be one batch further ahead.
        Edge("plan", "step", 2, plus_depth=True),
        Edge("plan", "write", 2, plus_depth=True),
    ),
    dedup=True,
)

STALE = Strategy(
    name="stale",
    summary="Like lookahead, but corrects nothing, so a batch may see out-of-date node memory.",
    lanes={stage: lane for stage, lane in LOOKAHEAD.lanes.items() if stage != "relay"},
    # A write waits for the reads that must miss it, so that no race decides what they see.
    edges=(*(edge for edge in LOOKAHEAD.edges if "relay" not in edge), Edge("write", "read", ahead=True)),
    dedup=True,
    exact=False,
)

STRATEGIES = {
    strategy.name: strategy
    for strategy in (SERIAL, DEDUP, PREFETCH, MICROBATCH, HIERARCHICAL, LOOKAHEAD, STALE)
}

AUTO = dataclasses.replace(
    DEDUP,
    name="auto",
    summary="Times a few steps, then picks the exact strategy and depth that it predicts to be fastest.",
)
"""The probe itself, which stands for the choice until that is made."""


def refusal(strategy: Strategy, stateless: bool) -> str | None:
    """Why a strategy has no meaning for a kind of model, if it has none."""
    if stateless and (strategy.chunked or not strategy.exact):
        return f"{strategy.name} changes how node memory is read, and this model has none."
    return None


def named_strategy(name: str, depth: int = 0) -> Strategy:
    """A built-in strategy or a user's, at a depth. One with no pipeline always has depth 0."""
    known = {**STRATEGIES, AUTO.name: AUTO}
    if is_own(name):
        strategy = own_strategy(name)
        # A saved copy of a built-in one may hold an earlier wording of its summary.
        built_in = dataclasses.replace(known.get(strategy.name, strategy), summary=strategy.summary)
        if strategy.to_toml() != built_in.to_toml():
            raise InputError(f"{strategy.name} is the name of a built-in strategy. Give yours another.")
    elif isinstance(name, str) and name in known:
        strategy = known[name]
    else:
        raise unknown("strategy", name, [*known, "FILE.toml"])
    return strategy.at_depth(depth)


def strategy_of(config: RunConfig) -> Strategy:
    """A run's strategy, at its depth or at the default one."""
    # With everything on the device, lookahead's early write already hides `read`, and `relay` only costs.
    early_write_suffices = config.strategy == LOOKAHEAD.name and config.placement != "host"
    default = 0 if early_write_suffices and config.spec.state else 1
    strategy = named_strategy(config.strategy, default if config.depth is None else config.depth)
    if reason := refusal(strategy, not config.spec.state):
        raise InputError(f"{reason} Choose serial, dedup, prefetch or lookahead.")
    if not config.spec.state:
        strategy = strategy.for_stateless(config.spec.absent_stages)
    elif config.distributed:
        strategy = strategy.for_workers()
    if is_own(config.strategy):
        check(strategy)
    return strategy


def evaluation_strategy(config: RunConfig) -> Strategy:
    """For negatives other than training's. Their rounds read the same memory, so nothing may read ahead."""
    return strategy_of(dataclasses.replace(config, strategy=PREFETCH.name, depth=1))


def is_exact(config: RunConfig) -> bool:
    """Whether a run promises to train the model that `serial` does in float32."""
    return strategy_of(config).exact and not config.rounds_products


def strategy_label(config: RunConfig) -> str:
    """Such as "stale d=2 (inexact)"."""
    strategy = strategy_of(config)
    return strategy.name + f" d={strategy.depth}" * strategy.uses_depth + " (inexact)" * (not strategy.exact)
