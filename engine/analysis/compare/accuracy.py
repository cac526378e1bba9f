"""What an inexact run pays in accuracy, in the words that stand beside its speedup."""

from collections.abc import Sequence

from engine.profile.run import Run

AP_NOTE = (
    "An inexact run gives up training the very same model to gain speed. Its cost is the change in average "
    "precision (AP), in points out of 100, so a negative one is a loss."
)


def ap_change(run: Run) -> float | None:
    """An inexact run's AP less its baseline's, in points. `None` where the two were not compared."""
    return None if run.ap_cost is None else -100 * run.ap_cost


def cost_words(runs: Sequence[Run]) -> str:
    """Of one inexact run, or the range over several. Empty for exact runs."""
    if all(run.exact for run in runs):
        return ""
    changes = sorted(change for run in runs if (change := ap_change(run)) is not None)
    if not changes:
        return "AP not compared"
    ends = dict.fromkeys(f"{change:+z.2f}".replace("-", "−") for change in (changes[0], changes[-1]))
    return f"AP {' to '.join(ends)} points"


def with_cost(words: str, *runs: Run) -> str:
    return ", ".join(filter(None, [words, cost_words(runs)]))


def speedup_words(run: Run) -> str:
    return with_cost(f"{run.speedup:.2f}×", run)
