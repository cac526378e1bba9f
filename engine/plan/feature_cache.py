"""Plans which events' features the device holds, where the rest stay on disk.

A plan buffer tells all that its batches will need. That is never evicted, and nor is what the buffers still
in use need. Of the rest, a clock's hand takes the next.
"""

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.hints import prefetch_at
from engine.plan.jit import entry

BUFFERS_IN_USE = 3
"""The one being planned, the one running, and the one before, whose last batches may trail into its graph."""


class FeatureCache:
    def __init__(self, events: int, wanted: int, most_in_a_buffer: int) -> None:
        """It fills `wanted` slots, and more only while the buffers in use need them."""
        self.slots = min(events, max(wanted, BUFFERS_IN_USE * most_in_a_buffer))
        self._wanted = max(1, min(wanted, events))
        self._slot_after = np.zeros(events, np.int32)  # one past it, so that untouched pages mean none
        self._event, self._used = np.zeros((2, self.slots), np.int32)
        self._state = np.zeros(3, np.int64)
        self._missed = np.empty((2, most_in_a_buffer), np.int32)

    def clear(self) -> None:
        self._slot_after[self._event[: self._state[_FILLED]]] = 0
        self._state[:] = 0

    def assign(self, staged: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Turn staged[batch, :counts[batch]] from events into slots.

        Gives the events to read, the slots to put them in, and how many each batch has added.
        """
        tables, added = (self._slot_after, self._event, self._used), np.zeros(len(counts), np.int64)
        _assign(self._missed, added, staged, counts, *tables, self._state, self._wanted)
        events, slots = self._missed[:, : added.sum()]
        return events, slots, added


_FILLED, _HAND, _BUFFER = range(3)
_AHEAD = 16


@entry(_nrt=False)
def _assign(
    missed: np.ndarray,
    added: np.ndarray,
    staged: np.ndarray,
    counts: np.ndarray,
    slot_after: np.ndarray,
    event_in: np.ndarray,
    used: np.ndarray,
    state: np.ndarray,
    wanted: int,
) -> None:
    filled, hand, buffer = state[_FILLED], state[_HAND], state[_BUFFER] + 1
    count, first_waiting = 0, len(counts)
    for at in range(len(counts)):
        events = staged[at, : counts[at]]
        for i in range(len(events)):
            prefetch_at(slot_after, events[min(i + _AHEAD, len(events) - 1)])
            event = events[i]
            after = slot_after[event]
            if not after and filled < wanted:
                missed[0, count], missed[1, count], event_in[filled] = event, filled, event
                count, added[at], filled = count + 1, added[at] + 1, filled + 1
                after = slot_after[event] = filled
            if after:
                events[i], used[after - 1] = after - 1, buffer
            else:  # it waits to evict another until every slot that is needed has been marked
                events[i], first_waiting = -1 - event, min(first_waiting, at)
    unseen = filled  # the hand goes round once at most
    for at in range(first_waiting, len(counts)):
        for i in range(counts[at]):
            event = -1 - staged[at, i]
            if event < 0:
                continue
            if not slot_after[event]:
                slot = NONE
                while unseen and slot == NONE:
                    hand, unseen = (hand + 1) % filled, unseen - 1
                    slot = hand if used[hand] + BUFFERS_IN_USE <= buffer else NONE
                if slot == NONE:
                    slot, filled = filled, filled + 1
                else:
                    slot_after[event_in[slot]] = 0
                slot_after[event], event_in[slot], used[slot] = slot + 1, event, buffer
                missed[0, count], missed[1, count] = event, slot
                count, added[at] = count + 1, added[at] + 1
            staged[at, i] = slot_after[event] - 1
    state[_FILLED], state[_HAND], state[_BUFFER] = filled, hand, buffer
