"""The answer to a comparison: on each graph, which run was fastest, and did all train the same model."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.profile.run import Run

TIMED_ONCE = "No winner yet: each run was timed only once before the stop, so a difference may be chance."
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
        if not any(verdict(run) == "faster" for run in self.others):
            clearly = "" if winner is self.baseline else "clearly "
            return f"{among + 'none' if among else 'No run'} is {clearly}faster than {baseline}."
        return f"{among}{run_name(winner)} wins: it trains {winner.speedup:.2f}× as fast as {baseline}."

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
        wide = [run.speedup_high > _WIDE_INTERVAL * run.speedup_low for run in (*self.others, *self.inexact)]
        return 2 * sum(wide) > len(wide) and not self.baseline.timed_once

    @property
    def checked(self) -> list[Run]:
        """The runs that should have the baseline's losses: both are exact, and they share a workload."""
        return [run for run in self.others if run.matches is not None and self.baseline.exact]

    @property
    def differing(self) -> list[Run]:
        return [run for run in self.checked if not run.matches]

    @property
    def largest_gap(self) -> float | None:
        return max((run.loss_gap for run in self.checked if run.loss_gap is not None), default=None)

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


def verdict(run: Run) -> str:
    """What a run's interval says of it, against its baseline."""
    if run.speedup_low > 1:
        return "faster"
    return "slower" if run.speedup_high < 1 else "no clear difference"
