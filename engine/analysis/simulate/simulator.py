"""A discrete-event simulator of operations that wait for each other, and share processors and a link."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple


class Phase(NamedTuple):
    """Work that takes `ms` with nothing else running."""

    ms: float
    cores: float = 0.0
    on_link: bool = False


class Operation(NamedTuple):
    phases: tuple[Phase, ...]
    after: tuple[Hashable, ...]
    delay_ms: float = 0.0
    """Between the end of what it waits for and its own start."""


def simulate(operations: Mapping[Hashable, Operation], cores: float) -> dict[Hashable, tuple[float, float]]:
    """When each starts and ends. Phases slow alike when they ask for more cores, or links, than there are."""
    followers: dict[Hashable, list[Hashable]] = {key: [] for key in operations}
    unmet = {}
    for key, operation in operations.items():
        unmet[key] = len(after := set(operation.after))
        for earlier in after:
            followers[earlier].append(key)

    # For each that is running: which phase it is in, with -1 for its delay; that phase; and the work left.
    running: dict[Hashable, tuple[int, Phase, float]] = {}
    starts: dict[Hashable, float] = {}
    times: dict[Hashable, tuple[float, float]] = {}
    now, ready = 0.0, [key for key in operations if not unmet[key]]
    while ready or running:
        running |= {key: (-1, Phase(operations[key].delay_ms), operations[key].delay_ms) for key in ready}
        ready = []
        core_share = cores / max(cores, sum(phase.cores for _, phase, _ in running.values()))
        link_share = 1 / max(1, sum(phase.on_link for _, phase, _ in running.values()))
        rates = {
            key: min(core_share if phase.cores else 1.0, link_share if phase.on_link else 1.0)
            for key, (_, phase, _) in running.items()
        }
        passed = min(left / rates[key] for key, (_, _, left) in running.items())
        now += passed
        for key, (number, phase, left) in list(running.items()):
            if left / rates[key] > passed:
                running[key] = (number, phase, left - passed * rates[key])
                continue
            starts.setdefault(key, now)
            if number + 1 < len(phases := operations[key].phases):
                running[key] = (number + 1, phases[number + 1], phases[number + 1].ms)
                continue
            del running[key]
            times[key] = (starts[key], now)
            for follower in followers[key]:
                unmet[follower] -= 1
                ready += [follower] * (not unmet[follower])
    return times
