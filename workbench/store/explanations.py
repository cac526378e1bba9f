"""What is worked out from a trace, kept for every page and tab: a long one takes many seconds."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from engine.analysis.trace.bound import sum_causes
from engine.analysis.trace.explain import TraceExplanation, explain_trace
from engine.analysis.trace.layout import Layout, lay_out, lay_out_explained
from engine.analysis.trace.predict import Replayer, TracePrediction
from engine.errors import InputError
from engine.profile.trace_profile import TraceProfile
from workbench.store.library import Entry, modified_ns

Version = tuple[bytes, int]

_QUICK_BYTES = 8 * 2**20
_verdicts: dict[Version, str] = {}


@dataclass(frozen=True, eq=False)
class Explained:
    version: Version
    profile: TraceProfile
    found: TraceExplanation

    @property
    def replayer(self) -> Replayer:
        if self.found.replayer is None:
            raise InputError(self.found.notes[-1])
        return self.found.replayer

    @functools.cached_property
    def layout(self) -> Layout:
        return lay_out_explained(self.replayer)

    def predict(self, changes: Iterable[str] = ()) -> "Predicted":
        if isinstance(made := _predict(self.version, tuple(changes), self.replayer), str):
            raise InputError(made)
        return made


@dataclass(frozen=True, eq=False)
class Predicted:
    prediction: TracePrediction

    @functools.cached_property
    def layout(self) -> Layout:
        return lay_out(self.prediction.loop, self.prediction.timeline)

    @functools.cached_property
    def critical_path(self) -> dict[str, float]:
        return sum_causes(self.prediction.loop, self.prediction.timeline)


def explain(entry: Entry[TraceProfile]) -> Explained:
    made = _explain(_version(entry), entry)
    _verdicts[made.version] = made.found.verdict
    return made


def find_verdict(entry: Entry[TraceProfile]) -> str | None:
    """For a list, which must not wait for a long trace that has not been opened."""
    version = _version(entry)
    with suppress(OSError):
        if version not in _verdicts and entry.path.stat().st_size <= _QUICK_BYTES:
            try:
                _verdicts[version] = explain_trace(entry.load()).verdict
            except InputError as error:
                _verdicts[version] = str(error)
    return _verdicts.get(version)


def _version(entry: Entry[TraceProfile]) -> Version:
    return bytes(entry.path), modified_ns(entry.path)


@st.cache_resource(max_entries=4, show_spinner="Explaining the trace")
def _explain(version: Version, _entry: Entry[TraceProfile]) -> Explained:
    profile = _entry.load()
    return Explained(version, profile, explain_trace(profile))


@st.cache_resource(max_entries=8, show_spinner="Replaying the trace")
def _predict(version: Version, changes: tuple[str, ...], _replayer: Replayer) -> Predicted | str:
    """Or else why not, which takes as long to find."""
    try:
        return Predicted(_replayer.predict(changes))
    except InputError as error:
        return str(error)
