"""The built-in strategies. `dedup` and `prefetch` follow Sven (Xia et al., HPDC 2023)."""

from engine.config import RunConfig, unknown
from engine.strategies.strategy import Edge, Strategy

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
    Edge("step", "backward"),
)
_LATE_WRITE = (Edge("write", "backward"), Edge("read", "write", 1))
_FETCH_AHEAD = Edge("fetch", "backward", 1, plus_depth=True)
_ONE_LANE = dict.fromkeys(
    ("plan", "fetch", "read", "update", "embed", "backward", "write", "step"), "compute"
)

SERIAL = Strategy(
    name="serial",
    summary="Gathers and updates every requested row, one stage at a time.",
    lanes=_ONE_LANE,
    edges=(*_DATA_FLOW, *_LATE_WRITE, Edge("plan", "step", 1)),
    dedup=False,
)

DEDUP = Strategy(
    name="dedup",
    summary="Moves and updates each row, and moves each event's features, once a batch.",
    lanes=_ONE_LANE,
    edges=SERIAL.edges,
    dedup=True,
)

PREFETCH = Strategy(
    name="prefetch",
    summary="dedup, with plan and fetch running ahead on lanes of their own.",
    lanes={**_ONE_LANE, "plan": "plan", "fetch": "fetch"},
    edges=(*_DATA_FLOW, *_LATE_WRITE, _FETCH_AHEAD, Edge("plan", "step", 1, plus_depth=True)),
    dedup=True,
)

LOOKAHEAD = Strategy(
    name="lookahead",
    summary="prefetch, with an early write and read running ahead; rows in flight are forwarded.",
    lanes={
        "plan": "plan",
        "fetch": "fetch",
        "read": "read",
        "relay": "compute",
        "update": "compute",
        "write": "write",
        "embed": "compute",
        "backward": "compute",
        "step": "compute",
    },
    edges=(
        *_DATA_FLOW,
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

STRATEGIES = {strategy.name: strategy for strategy in (SERIAL, DEDUP, PREFETCH, LOOKAHEAD)}


def named_strategy(name: str, depth: int) -> Strategy:
    """A built-in strategy at a depth. One with no pipeline always has depth 0."""
    if not isinstance(name, str) or name not in STRATEGIES:
        raise unknown("strategy", name, STRATEGIES)
    return STRATEGIES[name].at_depth(depth)


def strategy_of(config: RunConfig) -> Strategy:
    """A run's strategy, at its depth or at the default one."""
    if config.on_snapshots:
        return named_strategy(config.strategy, 1 if config.depth is None else config.depth).for_snapshots()
    # With everything on the device, lookahead's early write already hides `read`, and `relay` only costs.
    default = 0 if (config.strategy, config.placement) == (LOOKAHEAD.name, "device") else 1
    return named_strategy(config.strategy, default if config.depth is None else config.depth)
