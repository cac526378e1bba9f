"""The answer to a comparison: on each graph, which run was fastest, and did all train the same model."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.analysis.timeline.phrases import percent
from engine.analysis.workloads import listed
from engine.profile.run import Run

TIMED_ONCE = "No winner yet: each run was timed only once before the stop, so a difference may be chance."
LITTLE_GAIN = 1.10
_NAMED_TIES = 2
_WIDE_INTERVAL = 2.0  # its upper end over its lower


@dataclass(frozen=True)
class Headline:
    baseline: Run
    others: list[Run]
    """The exact runs that were compared with the baseline, fastest first."""
    inexact: list[Run]
    """Likewise. They train another model, so they are not ranked with the others."""

    @property
    def fastest(self) -> Run:
        """The baseline itself, where nothing beat it."""
        return max([self.baseline, *self.others], key=lambda run: run.speedup)

    @property
    def tied(self) -> list[Run]:
        """The other runs whose intervals overlap the fastest one's."""
        best = self.fastest
        return [
            run
            for run in (*self.others, self.baseline)
            if run is not best and run.speedup_high >= best.speedup_low
        ]

    @property
    def winner(self) -> Run:
        """The fastest run; or, where a pipeline leads by no more than noise, the one that does without."""
        plain = [run for run in self.tied if not run.definition.uses_depth and verdict(run) == "faster"]
        return plain[0] if plain and self.fastest.definition.uses_depth else self.fastest

    @property
    def sentence(self) -> str:
        """The answer in plain text. It names one winner, and no other run's speedup."""
        winner, baseline = self.winner, f"{run_name(self.baseline)}, the baseline"
        among = "Of the runs that train the same model, " * bool(self.inexact)
        if not self.others:
            alone = "is the only run that can be ranked" if self.inexact else "is the only run"
            return f"{run_name(self.baseline)} {alone}, so there is nothing to compare it with."
        if all(run.timed_once for run in self.others):
            return TIMED_ONCE
        if not any(verdict(run) == "faster" for run in self.others):
            clearly = "" if winner is self.baseline else "clearly "
            return f"{among + 'none' if among else 'No run'} is {clearly}faster than {baseline}."
        name, speed = f"{among}{run_name(winner)}", f"it trains {winner.speedup:.2f}× as fast as {baseline}"
        if winner in self.differing:
            return f"{run_name(winner)} cannot be called the winner: {speed}, but its result is wrong."
        if winner is self.fastest:
            return f"{name} wins: {speed}."
        level = 1 + sum(run is not self.baseline for run in self.tied)
        return (
            f"{name} is the best choice, {winner.speedup:.2f}× as fast as {run_name(self.baseline)}: "
            f"it is the simplest of {level} runs that tie within noise."
        )

    @property
    def ties(self) -> str:
        """Plain text on the runs that the winner is level with, unless `sentence` has spoken of them."""
        level = [
            run_name(run) for run in (self.fastest, *self.tied) if run not in (self.winner, self.baseline)
        ]
        if not level or verdict(self.winner) != "faster" or self.winner is not self.fastest:
            return ""
        names = listed(level) if len(level) <= _NAMED_TIES else f"{len(level)} other runs"
        return f"It is level with {names}, within timing noise."

    @property
    def fastest_inexact(self) -> list[Run]:
        """The fastest run of each inexact strategy and precision, fastest first."""
        found: dict[tuple[str | None, str], Run] = {}
        for run in self.inexact:
            found.setdefault((None if run.definition.exact else run.strategy, run.config.precision), run)
        return list(found.values())

    @property
    def noisy(self) -> bool:
        """Whether most intervals are too wide to rank the runs."""
        wide = [run.interval[1] > _WIDE_INTERVAL * run.interval[0] for run in (*self.others, *self.inexact)]
        return 2 * sum(wide) > len(wide)

    @property
    def checked(self) -> list[Run]:
        """The runs that should have the baseline's losses: both are exact, and they share a workload."""
        return [run for run in self.others if run.matches is not None and self.baseline.exact]

    @property
    def differing(self) -> list[Run]:
        return [run for run in self.checked if not run.matches]

    @property
    def sameness(self) -> str:
        """Whether the runs trained one model, in plain text. The count includes the baseline."""
        baseline = run_name(self.baseline)
        if self.differing:
            names = listed(map(run_name, self.differing))
            return f"{names} should have trained the same model as {baseline}, but the losses differ."
        if not self.checked:
            return f"No run could be checked for training the same model as {baseline}."
        count, total = 1 + len(self.checked), 1 + len(self.others) + len(self.inexact)
        if count == total:
            runs = "Both runs" if count == 2 else f"All {count} runs"
            return f"{runs} trained the same model: their losses agree, up to rounding."
        why = "could not be checked" if count + len(self.inexact) < total else "gave that up for speed"
        return f"{count} of the {total} runs trained the same model; the rest {why}."

    @property
    def bytes_share(self) -> float | None:
        """Bytes that the winner moves for an event, as a share of the baseline's."""
        winner, baseline = (run.traffic.bytes_moved / run.events for run in (self.winner, self.baseline))
        return winner / baseline if baseline else None


def headlines(runs: Sequence[Run]) -> list[Headline]:
    """One for each baseline among all of a profile's runs."""
    ranked = sorted(runs, key=lambda run: -run.speedup)
    answers = []
    for base in dict.fromkeys(run.baseline for run in runs):
        compared = [run for run in ranked if run.baseline == base and run is not runs[base]]
        exact, inexact = ([run for run in compared if run.exact == kind] for kind in (True, False))
        answers.append(Headline(runs[base], exact, inexact))
    return answers


def run_name(run: Run) -> str:
    """A run in a sentence about one graph, with its settings in brackets so that no comma misleads."""
    name, _, settings = run.label.removesuffix(f", {run.graph.name}").partition(", ")
    return f"{name} ({settings})".replace("(inexact) (", "(inexact, ") if settings else name


def relation(run: Run, reference: Run) -> str:
    """The words that stand between two runs' names, such as "is 1.50× as fast as".

    A lead within the noise gets no figure, which would seem to name a second winner.
    """
    gain = run.speedup / reference.speedup
    if run.timed_once:
        return "was timed only once, too little to compare it with"
    if run.speedup_low > reference.speedup_high:
        return (
            f"is only {percent(gain - 1)} faster than" if gain < LITTLE_GAIN else f"is {gain:.2f}× as fast as"
        )
    if run.speedup_high < reference.speedup_low:
        return f"takes {percent(1 / gain - 1)} longer than"
    return "is within timing noise of"


def verdict(run: Run) -> str:
    """What a run's interval says of it, against its baseline."""
    if run.speedup_low > 1:
        return "faster"
    return "slower" if run.speedup_high < 1 else "no clear difference"
