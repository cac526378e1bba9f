"""What depth gains, and why it gains little when it does."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.analysis.compare.counters import counter_mean
from engine.analysis.compare.headline import LITTLE_GAIN, relation, run_name
from engine.analysis.timeline.phrases import percent
from engine.analysis.timeline.stage_times import overlapped_share, side_stages, stage_share
from engine.profile.run import Run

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
    pipelined = [run for line in family.pipelines for run in line if run.exact and not run.timed_once]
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


def _outcome(run: Run, reference: Run) -> str:
    if run.speedup_low > reference.speedup_high:
        return "gains little"
    return "does not pay" if run.speedup_high < reference.speedup_low else "makes no clear difference"


def _why_pipelining_adds_little(plain: Run, best: Run, cores: int) -> str:
    sentences = [
        f"Preparing later steps in the background {_outcome(best, plain)} here: {run_name(best)}, "
        f"which does that, {relation(best, plain)} {run_name(plain)}, which does not."
    ]
    share = stage_share(plain, side_stages(best))
    if share is not None and share < 1:
        sentences.append(
            f"The work that can move to the background is {percent(share)} of a step of {plain.strategy}, "
            "and no more than that can be saved."
        )
    return " ".join([*sentences, *_what_lanes_share(plain, cores)])


def _why_deeper_adds_little(shallowest: Run, deeper: Run, cores: int) -> str:
    sentences = [
        f"Preparing more steps ahead (a greater depth) {_outcome(deeper, shallowest)} here: "
        f"{deeper.strategy} at depth {deeper.depth} {relation(deeper, shallowest)} depth {shallowest.depth}."
    ]
    if (share := overlapped_share(shallowest)) is not None:
        sentences.append(
            f"At depth {shallowest.depth}, {percent(share)} of the background work already happens while "
            "the model computes, and starting it earlier does not make it shorter."
        )
    return " ".join([*sentences, *_what_lanes_share(shallowest, cores)])


def _what_lanes_share(run: Run, cores: int) -> list[str]:
    if run.config.device != "cpu":
        waits = "Without CUDA graphs (replay is off), background work must also wait its turn in Python."
        return [waits] * (run.config.replay == "off")
    cores = min(cores, run.config.threads or cores)
    used = counter_mean(run, "host_cpu")
    if used is None or used / 100 < _FULL_CORES * cores:
        return []
    whose = "each worker's" if run.config.workers > 1 else "the"
    busy = "CPU core is" if cores == 1 else f"{cores} CPU cores are"
    return [
        f"Also, {whose} {busy} already {min(used / 100 / cores, 1):.0%} busy, "
        "so background work slows the model down."
    ]
