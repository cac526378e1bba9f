"""One run's predicted speed on more and more workers, and where more stop paying."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from engine.analysis.simulate.changes import MAX_WORKERS
from engine.analysis.simulate.predict import Prediction, predict
from engine.analysis.simulate.prediction_error import along_workers
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.util.words import pluralise

WORKER_COUNTS = tuple(2**power for power in range(MAX_WORKERS.bit_length()))
_WORTHWHILE = 1.1
_OF_THE_LINK = ("link", "bandwidth", "latency")


@dataclass(frozen=True)
class Scaling:
    predicted: dict[int, Prediction]
    measured: dict[int, Run]
    """Those of the profile's runs that have the predicted configuration."""

    @property
    def assumptions(self) -> list[str]:
        return self.predicted[max(self.predicted)].assumptions


def predict_scaling(profile: Profile, *, run: str | int | None = None, **options: Any) -> Scaling:
    """The options are those of `predict`. Every count starts from the same run, by default the first."""
    if options.get("workers") is not None:
        raise InputError("Scaling is predicted for every number of workers. Leave --workers out.")
    alone = {name: value for name, value in options.items() if name not in _OF_THE_LINK}
    alone["workers"] = 1
    first = predict(profile, run=0 if run is None else run, **alone)
    start = profile.runs.index(first.based_on)
    options |= {"strategy": first.config.strategy, "depth": first.config.depth}
    measured = {
        each.config.workers: each for each in along_workers(profile.runs, first.config, first.based_on)
    }
    counts = [count for count in sorted({*WORKER_COUNTS, *measured}) if 1 < count <= MAX_WORKERS]
    more = {count: predict(profile, run=start, **{**options, "workers": count}) for count in counts}
    return Scaling({1: first, **more}, measured)


def last_paying(ms: Mapping[int, float]) -> int:
    """The fewest workers that no greater number beats by a tenth."""
    return next(count for count in sorted(ms) if ms[count] < _WORTHWHILE * min(ms.values()))


def judge_scaling(predicted: Mapping[int, Prediction]) -> str:
    ms = {count: each.ms_per_step for count, each in predicted.items()}
    best, fewest, config = last_paying(ms), min(ms), predicted[min(ms)].config
    noun = "worker" if config.device == "cpu" else "GPU"
    start = f"Simulated: at batch {config.batch_size:,}"
    if best == fewest:
        return (
            f"{start}, no number of {noun}s gains a tenth over {pluralise(fewest, noun)}. A larger "
            "batch would give each more to do."
        )
    gain = f"{ms[fewest] / ms[best]:.2f}× as fast as {pluralise(fewest, noun)}"
    if best == max(ms):
        return f"{start}, adding {noun}s still pays at {best}, which are {gain}."
    return f"{start}, adding {noun}s stops paying at {best}, which are {gain}. More would gain under a tenth."
