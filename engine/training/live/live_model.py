"""An event model's answers under the user's ids, from its state or from a graph that it replays."""

import copy
import dataclasses
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.chosen_split import parse_time, spell_time
from engine.graphs.events import EventGraph
from engine.graphs.load import require_events
from engine.graphs.node_names import SIDES, UNKNOWN, NodeNames, list_ids, pair_up, spell_ids
from engine.models.event_model import scores_pairs
from engine.models.find import find_model
from engine.training.auto_placement import choose_placements
from engine.training.checkpoint.asking import (
    Question,
    answer,
    answering_config,
    loaded_trainer,
    probabilities,
)
from engine.training.checkpoint.provenance import Provenance
from engine.training.events.dataset import Dataset
from engine.training.live import placing
from engine.training.live.passes import Events, Passes
from engine.training.live.recommend import recommend
from engine.training.live.state import IS_DESTINATION, IS_SOURCE, Facts, LiveState
from engine.training.trainer import Trainer

_UNCHECKED = (
    "The model is of checkpoint format 1, which kept neither its times nor its features' names, so this "
    "graph's unit, history and order of features could not be checked. Resuming its run once adds them."
)


class LiveModel:
    def __init__(self, config: RunConfig, trained_on: Provenance, weights: Mapping[str, Tensor]) -> None:
        self._config, self._trained_on, self._weights = config, trained_on, weights
        self._state: LiveState | EventGraph | None = None
        self._trainers: dict[RunConfig, Trainer] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trainers": {}, "_lock": None}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        vars(self).update(kept, _lock=threading.RLock())

    def start_from(self, state: LiveState | EventGraph) -> None:
        """A graph is replayed once its state is needed."""
        self._state = state

    def state(self, question: Question) -> LiveState | None:
        with self._lock:
            if isinstance(graph := self._state, EventGraph):
                state = self._empty_state(graph, self._config)
                self._run(state, graph, question)[1]()
                self._state = state
            assert not isinstance(self._state, EventGraph)
            return self._state

    def require_state(self, question: Question) -> LiveState:
        if (state := self.state(question)) is None:
            raise InputError(
                "This model has no state: it was saved as weights alone, or its run did not finish. Give it "
                "the whole history, which `update` would keep."
            )
        return state

    def arrays(self) -> tuple[Facts, dict[str, np.ndarray]]:
        """A copy of the state, to be stored."""
        with self._lock:
            state = self._state
            assert isinstance(state, LiveState)
            return state.facts, {name: array.copy() for name, array in state.arrays().items()}

    def score(self, question: Question, keeps: bool) -> pd.DataFrame:
        with self._lock:
            graph = require_events(question.graph)
            state = self._start_for(graph, question)
            if keeps and not state.facts.events:
                self._require_nothing_lost(graph, state, question)
            logits, advance = self._run(state, graph, question)
            if keeps:
                advance()
                self._state = state
        ids = NodeNames.of(graph).ids
        columns = {"source": ids[graph.src], "destination": ids[graph.dst], "time": graph.times}
        return answer(columns | {"score": probabilities(logits), "row": graph.source_rows()}, question)

    def embeddings(self, question: Question, time: Any) -> pd.DataFrame:
        if scores_pairs(find_model(question.running["model"])[0]):
            raise InputError(
                f"{self._config.model} scores each pair as a whole, so a node has no embedding of its own."
            )
        with self._lock:
            state = self._after(question)
            return answer(
                self._passes(state, question).embed(_later_time(state, time)), question, state.names.index()
            )

    def score_links(self, question: Question, sources: Any, destinations: Any, time: Any) -> pd.DataFrame:
        self._require_links()
        with self._lock:
            state = self._after(question)
            (src, dst), ids = _number_asked(state, pair_up(sources, destinations), question)
            passes, time = self._passes(state, question), _later_time(state, time)
            logits = passes.score_next(src, dst[:, None], time)[:, 0] if len(src) else np.empty(0)
        return answer({"source": ids[0], "destination": ids[1], "score": probabilities(logits)}, question)

    def recommend(
        self, question: Question, top: int, sources: Any, exclude_seen: bool, time: Any
    ) -> pd.DataFrame:
        self._require_links()
        with self._lock:
            state = self._after(question)
            roles, known = state.tables["roles"][: state.nodes], state.names.ids
            src, pool = (
                np.flatnonzero(roles & role).astype(np.int32) for role in (IS_SOURCE, IS_DESTINATION)
            )
            ids = known[src]
            if sources is not None:
                (src,), (ids,) = _number_asked(state, [list_ids(sources)], question)
            passes, time = self._passes(state, question), _later_time(state, time)
            at, rank, dst, logits = recommend(
                passes, state, src, pool, top, exclude_seen, time, question.progress
            )
        columns = {"source": ids[at], "rank": rank, "destination": known[dst], "score": probabilities(logits)}
        return answer(columns, question)

    def _require_links(self) -> None:
        if self._trained_on.positive is not None:
            raise InputError(
                "This model classifies events, and predicts no links. Give `score` the events, with their "
                "features."
            )

    def _after(self, question: Question) -> LiveState:
        """The model's own, or one that has taken the question's graph."""
        if question.graph is None:
            self._require_batch_size(state := self.require_state(question), question)
            return state
        state = copy.deepcopy(self._start_for(graph := require_events(question.graph), question))
        self._run(state, graph, question)[1]()
        return state

    def _start_for(self, graph: EventGraph, question: Question) -> LiveState:
        """The model's state if the graph goes on from it, and otherwise an empty one."""
        times, config = self._trained_on.times, answering_config(self._config, question)
        if not question.standalone and not (times and times.begins(graph)):
            state = self.state(question) if times is None or graph.times[0] > times.first else None
            if state and graph.times[0] >= state.last_time:
                placing.require_same_unit(state, graph)
                self._require_batch_size(state, question)
                return state
            if times:
                times.require_same_unit(graph)
            if state and graph.times[0] > state.facts.first_time:
                placing.require_apart(state, graph, times.last_in_training if times else math.inf)
            if times:
                times.require_own_start(graph)
            elif graph.fingerprint != self._trained_on.fingerprint:
                question.warnings.append(_UNCHECKED)
        return self._empty_state(graph, config)

    def _empty_state(self, graph: EventGraph, config: RunConfig) -> LiveState:
        return LiveState.before(
            graph, config, (self._trained_on.edge_features, self._trained_on.node_features)
        )

    def _require_batch_size(self, state: LiveState, question: Question) -> None:
        if question.running.get("batch_size") not in (None, state.facts.batch_size):
            raise InputError(
                f"The model's state was made in batches of {state.facts.batch_size}, and cannot go on in "
                "others. Leave --batch-size out, or give the whole history."
            )

    def _require_nothing_lost(self, graph: EventGraph, fresh: LiveState, question: Question) -> None:
        state = self.state(question)
        if state and (
            fresh.facts.first_time != state.facts.first_time
            or graph.events < state.facts.events
            or graph.times[-1] < state.last_time
        ):
            raise InputError(
                f"{graph.name} does not hold all {state.facts.events:,} events of the model's state, which "
                "it would replace. Give the events since "
                f"{spell_time(state.last_time, state.facts.in_seconds)}, or the whole history."
            )

    def _run(
        self, state: LiveState, graph: EventGraph, question: Question
    ) -> tuple[np.ndarray, Callable[[], None]]:
        """The graph's logits, and what would advance the state by it."""
        numbers = placing.number_nodes(state, graph, question.one_id_space)
        nodes = numbers.of_nodes
        if not graph.node_features.size and not len(numbers.new_ids):  # they need not be given again
            graph = dataclasses.replace(graph, node_features=state.tables["features"][nodes])
        graph = self._trained_on.fit_features(graph)
        if state.facts.events and not question.all_new:
            placing.require_no_repeats(state, graph, nodes)
        state.reserve_nodes(state.nodes + len(numbers.new_ids))
        if question.running.get("placement") == "auto":
            (placed,) = choose_placements([(Dataset(graph), answering_config(self._config, question))])
            question = question._replace(running=question.running | {"placement": placed.placement})
        events = Events(nodes[graph.src], nodes[graph.dst], graph.times, graph.edge_features)
        logits, advance = self._passes(state, question).score(
            events, (nodes, graph.node_features), question.progress
        )

        def advance_with_names() -> None:
            numbers.names.add(numbers.new_ids, numbers.new_sides)
            state.names = numbers.names
            state.facts = state.facts._replace(two_id_spaces=state.facts.two_id_spaces or graph.two_id_spaces)
            advance()

        return logits, advance_with_names

    def _passes(self, state: LiveState, question: Question) -> Passes:
        config = answering_config(self._config, question)
        if config not in self._trainers:
            self._trainers[config] = loaded_trainer(self._stand_in(), config, self._weights)
        return Passes(state, self._trainers[config])

    def _stand_in(self) -> Dataset:
        """Two events with the model's features, for a trainer to be built on."""
        known, ends = self._trained_on, np.arange(2, dtype=np.int32)
        edges, nodes = (
            np.zeros((2, width), np.float32) for width in (known.edge_features, known.node_features)
        )
        labels = None if known.positive is None else ends.astype(np.int8)
        return Dataset(
            EventGraph(known.name, ends, 1 - ends, np.arange(2), 2, edges, nodes, labels=labels), ends=(2, 2)
        )


def _number_asked(
    state: LiveState, ends: Any, question: Question
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The numbers of each side's ids, and those ids as the state spells them. An unknown one is new."""
    numbers, ids = [], []
    unknown: dict[tuple[str, str], int] = {}
    for side, asked in enumerate(ends):
        found = state.names.find(asked, side)
        spelt = state.names.ids[found]
        for at in np.flatnonzero(found == UNKNOWN):
            key = (spell_ids([asked[at]])[0], "node" if state.names.sides is None else SIDES[side])
            found[at] = unknown.setdefault(key, state.nodes + len(unknown))
            spelt = spelt.astype(object, copy=False)
            spelt[at] = asked[at]
        numbers.append(found)
        ids.append(spelt)
    if unknown:
        id_, noun = next(iter(unknown))
        state.reserve_nodes(state.nodes + len(unknown))
        question.warnings.append(
            f"{len(unknown):,} id(s), such as the {noun} {id_!r}, have no event yet, and are scored as new."
        )
    return numbers, ids


def _later_time(state: LiveState, time: Any) -> Any:
    if time is None:
        return None
    if (time := parse_time(time, state.facts.in_seconds)) is None or not state.last_time < time < math.inf:
        kinds = "a number, or a date such as 2024-01-31," if state.facts.in_seconds else "a number"
        raise InputError(f"The time must be {kinds} after the last event's, {state.last_time}.")
    return time
