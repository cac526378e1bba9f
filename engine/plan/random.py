"""Counter-based random draws, which depend on no strategy, batch size or order of work."""

import numpy as np

from engine.plan.jit import entry, inner

EVALUATION_EPOCH = -1
"""Every evaluation draws the same negatives, so that epochs can be compared."""

_KEY_SLOTS, _TURNS = 1 << 60, 4
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inner(forceinline=True)
def mix(key: np.uint64, counter: int) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood, 2014): the `counter`-th number of the sequence `key`."""
    bits = np.uint64(key) + np.uint64(counter + 1) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inner(forceinline=True)
def _draw(seed: int, epoch: int, event: int, slot: int) -> np.uint64:
    return mix(mix(mix(mix(np.uint64(0), seed), epoch), event), slot)


@entry(forceinline=True)
def negative_choice(seed: int, epoch: int, event: int, negative: int, destinations: int) -> int:
    """Which destination is one of an event's negatives. Their slots count down, and dropout's up."""
    return int(np.int64(_draw(seed, epoch, event, -negative) % np.uint64(destinations)))


@entry(forceinline=True)
def draw_dropout_key(seed: int, epoch: int, event: int, side: int) -> int:
    """From which all else that is dropped of one root follows."""
    return int(np.int64(_draw(seed, epoch, event, _KEY_SLOTS + side) >> np.uint64(34)))


@entry(_nrt=False)
def draw_kept(out: np.ndarray, dropout: float) -> None:
    for i in range(len(out)):
        out[i] = mix(np.uint64(0), i) >> np.uint64(32) >= dropout * 2**32


@entry(forceinline=True)
def permute(position: int, size: int, key: int) -> int:
    """An element of a random order of range(size), so that distinct draws need no memory of one another.

    A Feistel network permutes a power of four, and is applied again while it lands beyond `size`.
    """
    half = 1
    while 1 << 2 * half < size:
        half += 1
    mask, order = (1 << half) - 1, mix(np.uint64(0), key)
    while True:
        left, right = position >> half, position & mask
        for turn in range(_TURNS):
            bits = int(np.int64(mix(order, right * _TURNS + turn) >> np.uint64(33)))
            left, right = right, left ^ bits & mask
        position = left << half | right
        if position < size:
            return position


@entry(_nrt=False)
def draw_dropout_masks(
    out: np.ndarray,
    seed: int,
    epoch: int,
    events: np.ndarray,
    heads: np.ndarray,
    neighbours: int,
    dropout: float,
) -> None:
    """Bit j is set where attention to neighbour j survives. `heads` count on over an event's roots.

    They are overwritten. Each inner loop is over the events, so that it is vectorised.
    """
    threshold, keys = np.uint64(dropout * 65536 + 0.5), heads
    for i in range(len(events)):
        out[i], keys[i] = 0, _draw(seed, epoch, events[i], 1 + heads[i])
    for first in range(0, neighbours, 4):
        for i in range(len(events)):
            bits, kept = mix(keys[i], first), 0  # four 16-bit numbers
            for j in range(4):
                kept |= int((bits >> np.uint64(16 * j)) & np.uint64(0xFFFF) >= threshold) << j
            out[i] |= kept << first
