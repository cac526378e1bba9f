import itertools
from types import SimpleNamespace

import torch

from engine.kernels import streams


def test_lanes_get_streams_of_their_own_however_many_others_are_made_in_between(monkeypatch):
    pool = itertools.cycle([SimpleNamespace(cuda_stream=number) for number in range(32)])
    monkeypatch.setattr(torch.cuda, "Stream", lambda _: next(pool))
    monkeypatch.setattr(streams, "_taken", set())
    found = set()
    for lane in ("plan", "fetch", "compute"):
        found.add(streams.lane_stream.__wrapped__(torch.device("cuda", 0), lane).cuda_stream)
        list(itertools.islice(pool, 31))
    assert len(found) == 3
