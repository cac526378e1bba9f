"""The negatives that `--eval-negatives` asks for."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from engine.config import NAMED_NEGATIVES, RunConfig
from engine.errors import InputError
from engine.graphs.chosen_split import spell_time
from engine.graphs.load import load_events
from engine.graphs.node_names import NodeNames
from engine.plan.candidates import Sampler
from engine.plan.historical import HistoricalNegatives
from engine.plan.ranking import DrawnRanking, ListedRanking, moments
from engine.training.events.dataset import Dataset
from engine.util.files import expand_user
from engine.util.options import hint

_NEIGHBOURS_A_ROUND, _LEAST_A_ROUND = 2**17, 4
_SPELLING = ("date_order", "decimal")


class ListedForTest(ListedRanking):
    """A user's negatives, which leave out events of validation, and so cannot choose the best epoch."""


def is_a_file(negatives: str) -> bool:
    return negatives not in NAMED_NEGATIVES and not negatives.isdecimal()


def choose_negatives(dataset: Dataset, config: RunConfig, reading: Mapping[str, Any]) -> Sampler:
    """For validation and test. `reading` is how the graph was read."""
    kind, history, random = config.eval_negatives, dataset.history, dataset.sampler
    if kind == "random":
        return random
    if not config.ranks:
        parts = (dataset.validation, dataset.test)
        return HistoricalNegatives(history, dataset.pairs, parts, inductive=kind == "inductive")
    events = range(dataset.validation.start, dataset.test.stop)
    local_batch = -(-min(config.batch_size, dataset.graph.events) // config.workers)
    a_column = local_batch * math.prod(1 + each for each in config.fan_outs)
    a_round = max(_LEAST_A_ROUND, _NEIGHBOURS_A_ROUND // a_column)
    if not is_a_file(kind):
        return DrawnRanking(history, random, events, None if kind == "all" else int(kind), a_round)
    listed, low, high = _read_listed(dataset, events, kind, reading)
    ranking = ListedRanking if (low < high).all() else ListedForTest
    return ranking(random, listed, low, high, events.start, a_round)


def negatives_warnings(dataset: Dataset, asked: str, chosen: Sampler) -> list[str]:
    """Where the negatives are not all that was asked for."""
    if isinstance(chosen, ListedForTest):
        return [
            f"{Path(asked).name} lacks negatives for events of validation, so it serves only for test. "
            "AP against one random negative chooses the best epoch."
        ]
    if asked.isdecimal() and int(asked) >= (destinations := len(dataset.sampler.in_evaluation)):
        return [
            f"{dataset.graph.name} has only {destinations:,} destinations, so an event is ranked among all "
            f"of them, and not against {int(asked):,} negatives."
        ]
    return []


def _read_listed(
    dataset: Dataset, events: range, path: str, reading: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A table of events that did not happen. An event's negatives are the rows with its source and time."""
    if not expand_user(path).exists():
        raise InputError(
            f"--eval-negatives takes {', '.join(NAMED_NEGATIVES)}, a number or a file, and there is no file "
            f"{path}.{hint(path, NAMED_NEGATIVES)}"
        )
    graph, names, part = dataset.graph, NodeNames.of(dataset.graph), slice(events.start, events.stop)
    # Its sides are kept apart, since only the graph can say which ids are one node.
    options = {name: reading[name] for name in (*_SPELLING, "columns") if name in reading}
    try:
        table = load_events(path, bipartite=True, **options)
        own = NodeNames.of(table).ids
        src, dst = names.pairs(own[table.src], own[table.dst])
    except InputError as error:
        raise InputError(f"In the negatives, {path}: {error}") from error

    first = graph.times.searchsorted(table.times).clip(max=graph.events - 1)
    asked = moments(dataset.history.first_at_time[part], graph.src[part])
    keys = np.where(graph.times[first] == table.times, moments(first, src), -1)
    # A repeated row counts once, and one that did happen is no negative.
    rows = pd.DataFrame({"key": keys, "node": dst}).drop_duplicates()
    true = pd.MultiIndex.from_arrays([asked, graph.dst[part]])
    rows = rows[~pd.MultiIndex.from_frame(rows).isin(true)].sort_values("key", kind="stable")
    low, high = (rows["key"].searchsorted(asked, side=side) for side in ("left", "right"))
    if len(lacking := np.flatnonzero((low == high)[len(dataset.validation) :])):
        event = dataset.test[lacking[0]]
        time = spell_time(graph.times[event], graph.in_seconds)
        raise InputError(
            f"{path} has no negative for {len(lacking):,} of the {len(dataset.test):,} test events, "
            f"such as that of {names.ids.tolist()[graph.src[event]]!r} at {time}. "
            "Give each a row with its source, a destination that it did not reach, and its time; or give "
            "--split the times that the file was made for."
        )
    return rows["node"].to_numpy(np.int32), low, high
