"""`engine.explain` and `engine.predict`, which take a comparison or a trace."""

import os
from collections.abc import Iterable
from typing import Any

from engine.analysis.simulate import predict as simulation
from engine.analysis.timeline.explain import Explanation, explain_run
from engine.analysis.trace.explain import TraceExplanation, explain_trace
from engine.analysis.trace.predict import Replayer, TracePrediction
from engine.errors import InputError
from engine.profile.profile import AnyProfile, Profile, load_profile
from engine.profile.trace_profile import TraceProfile
from engine.util.options import flag

GivenProfile = AnyProfile | str | os.PathLike[str]


def explain(profile: GivenProfile) -> list[Explanation] | TraceExplanation:
    """Explain each run of a comparison, or a trace of your own program."""
    opened = open_explainable(profile)
    if isinstance(opened, TraceProfile):
        return explain_trace(opened)
    return [explain_run(run, opened) for run in opened.runs]


def predict(
    profile: GivenProfile, *, change: str | Iterable[str] | None = None, **options: Any
) -> simulation.Prediction | TracePrediction:
    """Predict a trace's step after a `change` or several; or a comparison's run with other `options`.

    Those are `run`, by its label or index; `strategy`, `depth` and `workers`; `speed`, which says how many
    times as fast some stages become; the workers' `link`, or `bandwidth` in GB/s and `latency` in
    microseconds; and the `graph`, which other workers need unless it is a sample.
    """
    opened = open_explainable(profile)
    if isinstance(opened, Profile):
        if change:
            raise InputError(
                "--change is for a trace. For a comparison, give --strategy, --depth or --speed."
            )
        return simulation.predict(opened, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{flag(given[0])} is for a comparison, and this profile is a trace. Give --change.")
    return Replayer(opened).predict(change or ())


def open_explainable(given: GivenProfile) -> Profile | TraceProfile:
    profile = load_profile(given) if isinstance(given, str | os.PathLike) else given
    if isinstance(profile, Profile | TraceProfile):
        return profile
    if not isinstance(kind := getattr(profile, "kind", None), str):
        raise InputError(f"Cannot explain a {type(given).__name__}. Give a profile, or a .dgnn file's path.")
    raise InputError(
        f"This profile is of the kind {kind!r}, which does not record what each stage waited for. "
        "Give one from `dgnn compare`, `dgnn record` or `dgnn import`, or open this one in `dgnn app`."
    )
