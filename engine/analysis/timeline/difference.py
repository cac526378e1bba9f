"""Where the difference between two runs' step times went."""

from dataclasses import dataclass

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import cause_words, ms_words
from engine.analysis.workloads import listed, predicted
from engine.profile.run import Run
from engine.strategies.strategy import STAGES

TRACING = "tracing and noise"
"""The untraced step less the traced one, in which the critical path was found."""
NOT_TRACED = "not traced"

_NAMED_PARTS = 3
_WORTH_NAMING = 0.1


@dataclass(frozen=True)
class Difference:
    """Cause → ms a step on the critical path. Each run's parts sum to its `ms_per_step`."""

    a: dict[str, float]
    b: dict[str, float]
    summary: str
    """In plain text."""

    @property
    def parts(self) -> dict[str, float]:
        """b less a, so that a saving is negative. They sum to `total`."""
        return {cause: self.b[cause] - self.a[cause] for cause in self.a}

    @property
    def total(self) -> float:
        return sum(self.parts.values())


def step_parts(run: Run) -> dict[str, float]:
    """Cause → ms a step on the critical path of the traced pass. Empty for a run without spans."""
    return (
        {cause: ms / run.steps for cause, ms in critical_path(run_timeline(run)).parts.items()}
        if len(run.spans)
        else {}
    )


def step_difference(a: Run, b: Run) -> Difference:
    """From a to b, which may come from different profiles. If either has no spans, there is one part."""
    if not (len(a.spans) and len(b.spans)):
        words = f"{_change(a, b)} One of them has no timeline, so the difference cannot be split by stage."
        return Difference({NOT_TRACED: a.ms_per_step}, {NOT_TRACED: b.ms_per_step}, words)
    traced = step_parts(a), step_parts(b)
    causes = [c for c in dict.fromkeys([*STAGES, *traced[0], *traced[1]]) if c in traced[0] | traced[1]]
    before, after = (
        {cause: parts.get(cause, 0.0) for cause in causes} | {TRACING: run.ms_per_step - sum(parts.values())}
        for run, parts in zip((a, b), traced, strict=True)
    )
    changes = {cause: after[cause] - before[cause] for cause in before}
    return Difference(before, after, " ".join([_change(a, b), *_largest(changes, b), *_caveats(a, b)]))


def _change(a: Run, b: Run) -> str:
    change = b.ms_per_step - a.ms_per_step
    if not change:
        return f"A step of {b.label} takes as long as one of {a.label}."
    return (
        f"A step of {b.label} takes {ms_words(abs(change))} {'more' if change > 0 else 'less'} "
        f"than one of {a.label}: {ms_words(b.ms_per_step)} against {ms_words(a.ms_per_step)}."
    )


def _largest(changes: dict[str, float], run: Run) -> list[str]:
    least = _WORTH_NAMING * max(map(abs, changes.values()))
    ranked = sorted(changes.items(), key=lambda part: -abs(part[1]))
    named = [(cause, ms) for cause, ms in ranked if abs(ms) > least and cause != TRACING][:_NAMED_PARTS]
    on_snapshots = run.config.on_snapshots
    sentences = [
        f"It {verb} {listed(parts)}."
        for verb, sign in (("saves", -1), ("loses", 1))
        if (
            parts := [
                f"{ms_words(abs(ms))} in {cause_words(cause, on_snapshots)}"
                for cause, ms in named
                if ms * sign > 0
            ]
        )
    ]
    if abs(rest := changes[TRACING]) > least:
        sentences.append(
            f"A {'loss' if rest > 0 else 'saving'} of {ms_words(abs(rest))} belongs to no stage: it comes "
            "from timing noise, or from recording the timelines."
        )
    return sentences


def _caveats(a: Run, b: Run) -> list[str]:
    sizes = [f"{run.events / run.steps:,.0f} {predicted(run)}" for run in (b, a)]
    return [f"Their steps differ in size: {' against '.join(sizes)}."] * (sizes[0] != sizes[1])
