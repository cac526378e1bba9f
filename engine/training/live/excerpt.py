"""A small graph of some events and their context, whose plans are those that the whole history would give.

It takes what its events cannot tell from the state, as of the *settled* event, and gives that back as of a
later one.
"""

from typing import NamedTuple

import numpy as np

from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.plan.buffer import NONE
from engine.plan.candidates import Sampler
from engine.plan.history import entries_where
from engine.plan.mailbox import SLOTS, UNITS, Mails, index_mails, slots_written
from engine.plan.pair_history import Numbering, PairHistory, continue_ranks
from engine.plan.walks import Walks
from engine.training.events.dataset import Dataset
from engine.training.events.event_tasks import EventTask
from engine.util.columns import distinct


class Past(NamedTuple):
    """What the state knows of an excerpt."""

    nodes: np.ndarray
    """The number in the state of each of its nodes, ascending."""
    tables: dict[str, np.ndarray]
    """Of those nodes."""
    numbers: np.ndarray
    """Each event's, in the whole history."""
    ranks: np.ndarray
    """[known events, 3]: how many came before each, of its source, of its destination and of its pair."""
    settled: int
    start: int
    """Of the open batch. Both are positions in the excerpt."""
    batch_size: int


class Excerpt(Dataset):
    def __init__(
        self, graph: EventGraph, past: Past, elapsed: np.ndarray, sampler: Sampler, task: EventTask
    ) -> None:
        """`elapsed` is since the whole history's first event."""
        super().__init__(graph, ends=(past.start, past.start))
        self.past, self._scored, self.task = past, sampler, task
        self.history = self.history._replace(elapsed=elapsed)

    def batch_starts(self, batch_size: int) -> np.ndarray:
        return np.arange(self.past.start, self.graph.events, self.past.batch_size)

    def tables_at(self, settled: int, config: RunConfig) -> dict[str, np.ndarray]:
        """Those that planning keeps, after the events before that one."""
        tables: dict[str, np.ndarray] = {}
        if "walks" in self.past.tables:
            self._followed.advance(settled)
            tables |= {"walks": self._followed.table, "walks_as_of": self._followed.as_of}
        if "mails" in self.past.tables:
            mails = self.mails(config.neighbours)
            delivered = np.append(0, np.cumsum(mails.numbers < 2 * settled))[mails.offsets]
            stops = mails.offsets[:-1] + np.diff(delivered)
            places = stops[:, None] + np.arange(-SLOTS, 0)
            tables["mails"] = self._mail_numbers.take(places, mode="clip")
            tables["received"] = self.past.tables["received"] + np.diff(delivered) - self._listed_mails
        return tables

    def units_written(self, events: slice, config: RunConfig) -> np.ndarray:
        ends = distinct(self.graph.src[events], self.graph.dst[events]).astype(np.int64)
        if "mails" not in self.past.tables:
            return ends
        marked = np.zeros(self.graph.events, bool)
        marked[events] = True
        return distinct(ends * UNITS, slots_written(self.mails(config.neighbours), marked)[0])

    def ranks(self) -> np.ndarray:
        """As `Past.ranks`, for every event."""
        history, numbering, ranks = self.history, self._numbering, np.zeros((self.graph.events, 3), np.int32)
        ranks[history.events, self._sides] = numbering.of_entries
        ranks[self.pairs.events, 2] = numbering.of_pairs
        return ranks

    def _training_sampler(self, config: RunConfig) -> Sampler:
        return self._scored

    def _walks(self, config: RunConfig) -> Walks:
        tables, settled = self.past.tables, self.past.settled
        self._followed = Walks(
            self.history, config.decay_time or 1, tables["walks"], tables["walks_as_of"], settled
        )
        return self._followed

    def _pair_history(self, config: RunConfig) -> PairHistory:
        history, pairs, known = self.history, self.pairs, np.full((self.graph.events, 3), NONE, np.int32)
        known[: len(self.past.ranks)] = self.past.ranks
        owners = np.repeat(np.arange(self.graph.nodes), np.diff(history.offsets))
        self._sides = (history.src[history.events] != owners).astype(np.int8)
        of_entries, of_pairs = known[history.events, self._sides], known[pairs.events, 2]
        continue_ranks(of_entries, history.offsets)
        continue_ranks(of_pairs, pairs.starts)
        self._numbering = Numbering(self.past.numbers, of_entries, of_pairs)
        return super()._pair_history(config)._replace(numbering=self._numbering)

    def _index_mails(self, neighbours: int) -> Mails:
        """Settled mails come from the state, in lists so long that each keeps its slot."""
        past, own = self.past, index_mails(self.history, neighbours)
        received = past.tables["received"]
        self._listed_mails = np.where(received < SLOTS, received, SLOTS + received % SLOTS)
        nodes, places = np.nonzero(np.arange(2 * SLOTS, 0, -1) <= self._listed_mails[:, None])
        old = past.tables["mails"][nodes, np.maximum(places - SLOTS, 0)]
        # The excerpt lacks the event of a mail that no plan reads, and any settled one will stand for it.
        events = past.numbers.searchsorted(old >> 1).clip(max=past.settled - 1)
        recipients, places = entries_where(own.offsets, own.numbers >= 2 * past.settled)
        new = own.numbers[places]
        order = np.argsort(nodes := np.concatenate([nodes, recipients]), kind="stable")
        self._mail_numbers = np.concatenate([old, 2 * past.numbers[new >> 1] + (new & 1)])[order]
        numbers = np.concatenate([2 * events + (old & 1), new], dtype=np.int32)[order]
        return Mails(nodes[order].searchsorted(np.arange(self.graph.nodes + 1)), numbers, neighbours)
