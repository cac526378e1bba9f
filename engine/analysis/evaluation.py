"""An evaluation's rows, which are means over seeds, and what they come to."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.analysis.workloads import listed
from engine.profile.evaluation_profile import ERRORS, METRICS, SCORES, EvaluationProfile, TrainedRun
from engine.util.words import pluralise, three_digits

SECONDS = "seconds_to_best"
FIGURES = (*SCORES, SECONDS, "epochs_to_best")
_GUESSES = {"edgebank": "EdgeBank", "linear": "“linear map”"}


class Mean(NamedTuple):
    value: float
    deviation: float | None
    """The sample's, which one seed does not have."""


@dataclass(frozen=True, eq=False)
class Row:
    """One combination of options over its seeds; or a baseline, which has no runs."""

    label: str
    figures: dict[str, Mean]
    runs: list[TrainedRun] = field(default_factory=list)
    loses_to: list[str] = field(default_factory=list)


def model_rows(profile: EvaluationProfile) -> list[Row]:
    groups, score = defaultdict(list), f"test_{profile.metric}"
    for run in profile.runs:
        groups[run.label].append(run)
    rows, baselines = [], baseline_rows(profile)
    for label, runs in groups.items():
        figures = _means(
            [
                run.scores | {SECONDS: run.seconds_to_best, "epochs_to_best": run.best_epoch + 1}
                for run in runs
            ]
        )
        own = merit(score, figures[score].value)
        ahead = [each.label for each in baselines if merit(score, each.figures[score].value) > own]
        rows.append(Row(label, figures, runs, ahead))
    return rows


def baseline_rows(profile: EvaluationProfile) -> list[Row]:
    """The rows share their question, so only a seed can change a guess's scores."""
    found: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    for run in profile.runs:
        for name, scores in run.trivial.items():
            found[_guess_name(name)][run.config.seed] = scores
    return [Row(name, _means(list(seeds.values()), of_guess=True)) for name, seeds in found.items()]


def merit(figure: str, value: float) -> float:
    """Higher is better."""
    return -value if figure.endswith((*ERRORS, "to_best")) else value


def best_row(rows: Sequence[Row], figure: str) -> Row:
    having = (row for row in rows if figure in row.figures)
    return max(having, key=lambda row: merit(figure, row.figures[figure].value))


def verdict(profile: EvaluationProfile) -> tuple[str, str]:
    """One sentence: its gist, and the rest."""
    rows, score, metric = model_rows(profile), f"test_{profile.metric}", METRICS[profile.metric]
    best = best_row(rows, score)
    has = f"has the best test {metric}," if len(rows) > 1 else f"has a test {metric} of"
    gist = f"{_quoted(best)} {has} {best.figures[score].value:.4f}"
    rest = f", after {three_digits(best.figures[SECONDS].value)} s of training"
    return gist, rest + f", but loses to {listed(best.loses_to)}" * bool(best.loses_to) + "."


def findings(profile: EvaluationProfile) -> list[str]:
    """What the verdict leaves unsaid: who loses to a baseline, what is a tie, and what speed costs."""
    rows, score = model_rows(profile), f"test_{profile.metric}"
    best, soonest, said = best_row(rows, score), best_row(rows, SECONDS), []
    for guess in dict.fromkeys(name for row in rows for name in row.loses_to):
        losers = [_quoted(row) for row in rows if guess in row.loses_to]
        who = f"{listed(losers)} {'lose' if losers[1:] else 'loses'}"
        who = "Every model loses" if len(losers) == len(rows) > 1 else who
        said.append(f"{who} to {guess}, a baseline.")

    def gap(row: Row) -> float:
        return abs(row.figures[score].value - best.figures[score].value)

    def noise(row: Row) -> float:
        return max(each.figures[score].deviation or 0 for each in (row, best))

    beaten = [row for row in baseline_rows(profile) if row.label not in best.loses_to]
    if close := [_quoted(row) for row in (*rows, *beaten) if row is not best and gap(row) < noise(row)]:
        said.append(f"The lead over {listed(close)} is within the deviation between seeds.")
    if soonest is not best:
        said.append(
            f"{_quoted(soonest)} reaches its best soonest, in {three_digits(soonest.figures[SECONDS].value)} "
            f"s, and its {METRICS[profile.metric]} is {gap(soonest):.4f} worse."
        )
    if profile.missing:
        whole = pluralise(len(profile.asked.configs), "run")
        said.append(f"The evaluation is incomplete: it has {len(profile.runs)} of {whole}.")
    return said


def still_improving(profile: EvaluationProfile) -> int:
    """How many runs were at their best in their last epoch."""
    return sum(run.best_epoch + 1 == len(run.seconds) for run in profile.runs)


def _means(samples: Sequence[Mapping[str, float]], of_guess: bool = False) -> dict[str, Mean]:
    """A guess that no seed changes has no deviation."""
    means = {}
    for name in FIGURES:
        if values := [sample[name] for sample in samples if name in sample]:
            several = len(set(values) if of_guess else values) > 1
            means[name] = Mean(float(statistics.mean(values)), statistics.stdev(values) if several else None)
    return means


def _guess_name(name: str) -> str:
    return _GUESSES.get(name, f"“{name}”")


def _quoted(row: Row) -> str:
    """A label's commas would run into a sentence's."""
    first, *rest = row.label.split(", ")
    return first + f" ({', '.join(rest)})" * bool(rest)
