import numpy as np
import pytest
import torch

from engine.kernels.graph_attention.pieces import Census, cut_rows, exact_room, room_for_any, take_census

pytestmark = pytest.mark.gpu
DEGREES = {
    "none": [0, 0, 0],
    "one row": [1000],
    "around powers of two": [0, 1, 2, 3, 4, 5, 15, 16, 17, 32, 33],
    "several blocks": (300 * np.random.default_rng(0).random(700) ** 8).astype(int).tolist(),
}


@pytest.mark.parametrize("degrees", DEGREES.values(), ids=DEGREES)
@pytest.mark.parametrize("length", [1, 4, 16])
@pytest.mark.parametrize("slack", [None, 0, 5000])
def test_pieces_cover_each_row_once_with_the_longest_first(degrees, length, slack):
    starts = np.cumsum([0, *degrees]).tolist()
    offsets = torch.tensor(starts, dtype=torch.int32, device="cuda")
    counts = take_census(offsets)
    census = Census.of(counts.tolist())
    assert (census.edges, census.max_degree) == (sum(degrees), max(degrees))
    room = (
        exact_room(offsets, census, length)
        if slack is None
        else room_for_any(offsets, sum(degrees) + slack, length)
    )
    for table in room[:2]:
        table.fill_(-7)
    cut_rows(room, offsets, counts, length)

    padding = [0, 0, 0, room.slots - 1]
    pieces = [piece for piece in room.pieces.tolist() if slack is None or piece != padding]
    merged = {
        row: list(range(first, end)) for row, first, end in room.cut_rows.tolist() if (first, end) != (0, 0)
    }
    assert {row for row, *_ in pieces} == set(range(len(degrees)))
    assert set(merged) == {row for row, degree in enumerate(degrees) if degree > length}
    for row in range(len(degrees)):
        own = sorted(piece[1:] for piece in pieces if piece[0] == row)
        assert [edge for begin, end, _ in own for edge in range(begin, end)] == list(
            range(*starts[row : row + 2])
        )
        assert max(end - begin for begin, end, _ in own) <= length
        assert [slot for *_, slot in own] == merged.get(row, [-1])
    slots = sorted(slot for *_, slot in pieces if slot >= 0)
    assert slots == list(range(len(slots))) and len(slots) + (slack is not None) <= room.slots
    classes = [99 if slot >= 0 else max(end - begin - 1, 0).bit_length() for _, begin, end, slot in pieces]
    assert classes == sorted(classes, reverse=True)
