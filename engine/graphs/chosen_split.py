"""A split that the user has chosen, by shares or by times."""

import dataclasses
import math
import numbers
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.split import split_points


def parse_time(time: Any, in_seconds: bool) -> Any:
    """A number in the graph's unit, or a date where its times were dates. None for anything else."""
    with suppress(ValueError, TypeError):
        time = pd.to_numeric(time) if isinstance(time, str) else time
    with suppress(ValueError, TypeError):
        if in_seconds and not isinstance(time, numbers.Real):
            time = pd.Timestamp(datetime.fromisoformat(time) if isinstance(time, str) else time).timestamp()
    return time if isinstance(time, numbers.Real) else None


def spell_time(time: Any, in_seconds: bool) -> str:
    return str(pd.Timestamp(time, unit="s") if in_seconds else time)


def chosen_split(graph: EventGraph, given: str) -> tuple[int, int]:
    """The ends of training and of validation, from three shares or from those parts' last times."""
    values = [parse_time(text.strip(), graph.in_seconds) for text in given.split(",")]
    if len(values) not in (2, 3) or not all(each is not None and math.isfinite(each) for each in values):
        times = (
            "dates, such as 2024-01-31,2024-02-29"
            if graph.in_seconds
            else "numbers, as the graph's times are"
        )
        raise InputError(
            f"--split takes three shares, such as 0.7,0.15,0.15, or the last times of training and of "
            f"validation: two {times}. It cannot take {given!r}."
        )
    if len(values) == 3:
        if min(values) <= 0 or not any(math.isclose(sum(values), whole, rel_tol=1e-3) for whole in (1, 100)):
            raise InputError(f"The shares in --split {given} must be above 0, and add up to 1 or to 100.")
        training, validation = (
            (np.cumsum(values[:2]) / sum(values) * graph.events + 1e-6).astype(int).tolist()
        )
        return split_points(graph.times, (max(1, training), max(1, validation)))
    training, validation = graph.times.searchsorted(values, side="right").tolist()
    if not 0 < training < validation < graph.events:
        empty = "training" if not training else "validation" if validation <= training else "test"
        first, last = (spell_time(time, graph.in_seconds) for time in graph.times[[0, -1]])
        raise InputError(
            f"--split {given} leaves {empty} no event: two values are times, and those of {graph.name} "
            f"run from {first} to {last}. For shares, give three."
        )
    return training, validation


def refit_features(graph: EventGraph, training: int) -> EventGraph:
    """The reader filled gaps and standardised on the usual training part, which may reach past this one."""
    if not graph.feature_scales and graph.filled is None:
        return graph
    features, scales = np.array(graph.edge_features), list(graph.feature_scales)
    filled = np.zeros((graph.events, len(scales)), bool) if graph.filled is None else graph.filled
    for column, gaps in enumerate(filled.T):
        values = features[:, column].astype(np.float64)
        known = values[:training][~gaps[:training]]
        if not len(known):
            name = repr(graph.edge_feature_names[column]) if graph.edge_feature_names else column
            raise InputError(
                f"With this --split, no training event has a value of the feature {name}. Give training "
                "more events, or choose other features."
            )
        values[gaps] = centre = float(known.mean())
        if scales:
            name, mean, divisor = scales[column]
            spread = float(known.std()) if np.ptp(known) else 1 / divisor
            values = (values - centre) / spread
            scales[column] = (name, mean + centre * divisor, spread * divisor)
        features[:, column] = values
    return dataclasses.replace(graph, edge_features=features, feature_scales=tuple(scales))
