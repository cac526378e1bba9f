"""A snapshot's edges on the device, in buffers of a fixed size: rebuilding them, and turning them round.

No operator here needs the host to know how many edges there are, so one CUDA graph serves any snapshot.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from engine.kernels import cpu, cuda
from engine.kernels.cpu_launch import launch
from engine.kernels.take_rows import TILE
from engine.plan.index import transpose as transpose_slots
from engine.plan.jit import entry, inner
from engine.plan.snapshots.records import ADDED, ENTRIES, HEAD, IS_DIFFERENCE, REMOVED

_THREADS = 256


class Rows(NamedTuple):
    """Row r's entries are offsets[r] to offsets[r + 1]. Past the last, `row` and `other` name no node."""

    offsets: Tensor
    row: Tensor
    other: Tensor
    weight: Tensor  # empty where each is 1
    places: Tensor  # 0, 1, 2, …; all the snapshots of a run share it

    @classmethod
    def empty(cls, nodes: int, weighted: bool, places: Tensor) -> Self:
        weight = places.new_zeros(len(places) * weighted, dtype=torch.float32)
        row, other = (torch.full_like(places, nodes) for _ in range(2))
        return cls(places.new_zeros(nodes + 1), row, other, weight, places)

    @property
    def nodes(self) -> int:
        return len(self.offsets) - 1


def module(device: torch.device) -> cuda.Module:
    return cuda.module("snapshots", device, TILE=TILE)


def rebuild(out: Rows, record: Tensor, old: Rows, *, fused: bool) -> None:
    """Make `out` the snapshot in a record of plan/snapshots/records.py. A difference is one from `old`."""
    new_parts, old_parts = ((rows.offsets, rows.other, rows.weight.view(torch.int32)) for rows in (out, old))
    if fused and not record.is_cuda:
        launch(_rebuild, *new_parts, out.row, record, *old_parts)
        return
    if fused:
        sizes = (out.nodes, len(out.other), int(len(out.weight) > 0))
        blocks = cuda.blocks_for(len(out.other) + 1, _THREADS)
        module(record.device).launch("rebuild", blocks, _THREADS, *new_parts, record, *old_parts, *sizes)
    else:
        _reference(new_parts, record, old_parts, out.places)
    torch.searchsorted(out.offsets[1:], out.places, right=True, out_int32=True, out=out.row)


def transpose(out: Rows, twin: Tensor, rows: Rows, *, fused: bool) -> None:
    """The same edges with a row for each source. `twin` gets each one's place in `rows`."""
    if fused and not twin.is_cuda:
        launch(_transpose, *out[:4], twin, *rows[:4])
        return
    by_source, order = rows.other.sort(stable=True)
    twin.copy_(order)
    out.row.copy_(by_source)
    out.other.copy_(rows.row[order])
    if len(rows.weight):
        out.weight.copy_(rows.weight[order])
    out.offsets[1:] = torch.searchsorted(by_source, rows.places[: rows.nodes], right=True)


def _reference(new: tuple[Tensor, ...], record: Tensor, old: tuple[Tensor, ...], places: Tensor) -> None:
    is_difference, entries, removed, added = record[:HEAD].long()
    nodes, spare = len(new[0]) - 1, len(places)

    def part(start: Tensor, count: Tensor, fill: int) -> Tensor:
        return torch.where(places < count, record[(HEAD + start + places).clamp(max=len(record) - 1)], fill)

    gone, before = part(0 * removed, removed, spare + 1), part(removed, added, spare + 1)

    def moved(place: Tensor) -> Tensor:
        return place - torch.searchsorted(gone, place) + torch.searchsorted(before, place, right=True)

    stays = (places < old[0][-1]) & (torch.searchsorted(gone, places) == torch.searchsorted(gone, places + 1))
    old_to = torch.where(stays, moved(places), spare).clamp(max=spare)
    new_to = torch.where(places < added, before - torch.searchsorted(gone, before) + places, spare)
    new[0].copy_(torch.where(is_difference > 0, moved(old[0]), record[HEAD : HEAD + nodes + 1]))
    for column, fill in enumerate([nodes, 0] if len(new[2]) else [nodes], start=1):
        patched = places.new_full((spare + 1,), fill)
        patched[old_to], patched[new_to] = old[column], part(removed + column * added, added, fill)
        whole = part(nodes + 1 + (column - 1) * entries, entries, fill)
        new[column].copy_(torch.where(is_difference > 0, patched[:spare], whole))


@inner()
def _patch(out: np.ndarray, old: np.ndarray, gone: np.ndarray, before: np.ndarray, come: np.ndarray) -> None:
    place = lost = gained = 0
    for i in range(len(old) + 1):
        while gained < len(before) and before[gained] == i:
            out[place] = come[gained]
            place, gained = place + 1, gained + 1
        if lost < len(gone) and gone[lost] == i:
            lost += 1
        elif i < len(old):
            out[place] = old[i]
            place += 1


@entry(_nrt=False)
def _rebuild(
    offsets: np.ndarray,
    other: np.ndarray,
    weight: np.ndarray,
    row: np.ndarray,
    record: np.ndarray,
    old_offsets: np.ndarray,
    old_other: np.ndarray,
    old_weight: np.ndarray,
) -> None:
    nodes, entries, body = len(offsets) - 1, record[ENTRIES], record[HEAD:]
    if record[IS_DIFFERENCE]:
        added, old_entries = record[ADDED], old_offsets[nodes]
        gone, rest = body[: record[REMOVED]], body[record[REMOVED] :]
        _patch(other, old_other[:old_entries], gone, rest[:added], rest[added:])
        if len(weight):
            _patch(weight, old_weight[:old_entries], gone, rest[:added], rest[2 * added :])
        lost = gained = 0
        for node in range(nodes + 1):
            while lost < len(gone) and gone[lost] < old_offsets[node]:
                lost += 1
            while gained < added and rest[gained] <= old_offsets[node]:
                gained += 1
            offsets[node] = old_offsets[node] - lost + gained
    else:
        cpu.copy(offsets, body[: nodes + 1])
        cpu.copy(other, body[nodes + 1 :][:entries])
        cpu.copy(weight, body[nodes + 1 + entries :][: entries if len(weight) else 0])
    _name_rows(offsets, row, other)


@inner()
def _name_rows(offsets: np.ndarray, row: np.ndarray, other: np.ndarray) -> None:
    nodes = len(offsets) - 1
    for node in range(nodes):
        row[offsets[node] : offsets[node + 1]] = node
    row[offsets[nodes] :] = nodes
    other[offsets[nodes] :] = nodes


@entry(_nrt=False)
def _transpose(
    offsets: np.ndarray,
    row: np.ndarray,
    other: np.ndarray,
    weight: np.ndarray,
    twin: np.ndarray,
    old_offsets: np.ndarray,
    old_row: np.ndarray,
    old_other: np.ndarray,
    old_weight: np.ndarray,
) -> None:
    transpose_slots(old_other[: old_offsets[-1]], offsets, twin)
    for i in range(old_offsets[-1]):
        other[i] = old_row[twin[i]]
        if len(weight):
            weight[i] = old_weight[twin[i]]
    _name_rows(offsets, row, other)
