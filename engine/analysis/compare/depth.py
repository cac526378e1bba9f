"""What depth gains, and why it gains little when it does."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.analysis.compare.counters import counter_mean
from engine.analysis.timeline.stage_times import overlapped_share, side_stages, stage_share
from engine.analysis.workloads import listed
from engine.profile.run import Run
from engine.util.words import pluralise

LITTLE_GAIN = 1.10
_FULL_CORES = 0.7


@dataclass(frozen=True)
class Family:
    """Runs that differ only in strategy, depth and chunks."""

    runs: list[Run]

    @property
    def unpipelined(self) -> Run | None:
        """The run that removes the same redundancy as the pipelines, on one lane."""
        return next((r for r in self.runs if r.definition.dedup and not r.definition.uses_depth), None)

    @property
    def pipelines(self) -> list[list[Run]]:
        """Each pipelined strategy's runs, by rising depth."""
        found = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: run.depth):
            if run.definition.uses_depth:
                found[run.strategy].append(run)
        return [line for runs in found.values() for line in parallel_lines(runs, lambda run: run.depth)]


def parallel_lines(runs: Sequence[Run], position: Callable[[Run], int]) -> list[list[Run]]:
    """Lines with at most one run at each position.

    A probed setting, such as chunks, may differ along a line. One that the user varied puts several runs at
    each position, always in the same order, and so makes several lines.
    """
    seen: Counter[int] = Counter()
    lines = defaultdict(list)
    for run in runs:
        lines[seen[position(run)]].append(run)
        seen[position(run)] += 1
    return list(lines.values())


def families(runs: Sequence[Run]) -> list[Family]:
    found = defaultdict(list)
    for run in runs:
        found[run.baseline, dataclasses.replace(run.config, strategy="", depth=0, chunks=None)].append(run)
    return [Family(members) for members in found.values()]


def depth_note(family: Family, cores: int) -> str | None:
    """Plain text that says why an exact pipeline, or a deeper one, adds little; `None` where both pay."""
    pipelined = [run for line in family.pipelines for run in line if run.exact]
    if not pipelined:
        return None
    best, plain = max(pipelined, key=lambda run: run.speedup), family.unpipelined
    if plain is not None and _adds_little(best, plain):
        return _why_pipelining_adds_little(plain, best, cores)
    shallowest, *deeper = next(line for line in family.pipelines if best in line)
    if deeper and _adds_little(best, shallowest):
        return _why_deeper_adds_little(shallowest, max(deeper, key=lambda run: run.speedup), cores)
    return None


def _adds_little(run: Run, reference: Run) -> bool:
    return run.speedup / reference.speedup < LITTLE_GAIN or run.speedup_low <= reference.speedup_high


def _gain(run: Run, reference: Run, name: str, reference_name: str) -> str:
    gain = run.speedup / reference.speedup
    ratio = f"{name} is {gain:.2f}× as fast as {reference_name}"
    if gain < LITTLE_GAIN:
        return f"adds little here: {ratio}."
    return f"shows no clear gain here: {ratio}, but their intervals overlap."


def _why_pipelining_adds_little(plain: Run, best: Run, cores: int) -> str:
    sentences = [f"Depth {_gain(best, plain, 'the best pipeline', plain.strategy)}"]
    stages = side_stages(best)
    share = stage_share(plain, stages)
    if share is not None and share < 1:
        sentences.append(
            f"The stages that it can hide ({listed(stages)}) are {share:.0%} of {plain.strategy}'s step, "
            f"so hiding them all would give at most {1 / (1 - share):.2f}×."
        )
    return " ".join([*sentences, *_what_lanes_share(plain, cores)])


def _why_deeper_adds_little(shallowest: Run, deeper: Run, cores: int) -> str:
    sentences = [
        "More depth "
        + _gain(
            deeper, shallowest, f"{deeper.strategy} at depth {deeper.depth}", f"at depth {shallowest.depth}"
        )
    ]
    if (share := overlapped_share(shallowest)) is not None:
        sentences.append(
            f"At depth {shallowest.depth}, {share:.0%} of the time in {listed(side_stages(shallowest))} "
            "already overlaps compute, and more depth makes no stage shorter."
        )
    return " ".join([*sentences, *_what_lanes_share(shallowest, cores)])


def _what_lanes_share(run: Run, cores: int) -> list[str]:
    if run.config.device != "cpu":
        if run.config.replay == "off":
            return ["With replay off, every lane also waits for Python to launch its kernels."]
        return []
    cores = min(cores, run.config.threads or cores)
    several = run.config.workers > 1
    lanes = "a worker's lanes" if several else "all lanes"
    shared = f"On the CPU {lanes} share {pluralise(cores, 'core')}"
    percent = counter_mean(run, "host_cpu")
    if percent is None:
        return [f"{shared} with compute."]
    busy = f"{shared}, and {run.strategy} already keeps {min(percent / 100, cores):.1f} busy"
    busy += " on worker 0" * several
    return [
        f"{busy}, so a side lane takes its time from compute."
        if percent / 100 >= _FULL_CORES * cores
        else f"{busy}."
    ]
