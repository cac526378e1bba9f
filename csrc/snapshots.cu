// Rebuilds a snapshot from its record (see engine/plan/snapshots/records.py), and sums over its rows.
#include "sum_by_row.cuh"

constexpr int kHead = 4;

// A thread for each of capacity + 1 places. It moves the old entry, the new entry and the offset of that
// number, each to a place that two searches give it, so no thread waits for another. Weights go as bits.
extern "C" __global__ void rebuild(int* __restrict__ offsets, int* __restrict__ other, int* __restrict__ weight,
                                   const int* __restrict__ record, const int* __restrict__ old_offsets,
                                   const int* __restrict__ old_other, const int* __restrict__ old_weight,
                                   int nodes, int capacity, int weighted) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int is_difference = record[0], entries = record[1], removed = record[2], added = record[3];
  const int* body = record + kHead;
  auto put = [&](int place, const int* others, const int* weights) {
    other[place] = others[i];
    if (weighted) weight[place] = weights[i];
  };
  if (entries <= i && i < capacity) other[i] = nodes;

  if (!is_difference) {
    if (i <= nodes) offsets[i] = body[i];
    if (i < entries) put(i, body + nodes + 1, body + nodes + 1 + entries);
    return;
  }
  const int *gone = body, *before = gone + removed;
  if (i <= nodes) {
    const int old = old_offsets[i];
    offsets[i] = old - count_below(gone, removed, old) + count_below(before, added, old + 1);
  }
  if (i < old_offsets[nodes]) {
    const int lost = count_below(gone, removed, i);
    if (lost == removed || gone[lost] != i) put(i - lost + count_below(before, added, i + 1), old_other, old_weight);
  }
  if (i < added) put(before[i] - count_below(gone, removed, before[i]) + i, before + added, before + 2 * added);
}

// Entries are sorted by row already, so `order` counts from 0.
extern "C" __global__ void sum_sources(float* __restrict__ partials, const int* __restrict__ entry_row,
                                       const int* __restrict__ order, const int* __restrict__ offsets, int rows,
                                       int width, const float* __restrict__ values, const int* __restrict__ other,
                                       const float* __restrict__ weight, int weighted) {
  sum_tile(partials, entry_row, order, offsets[rows], width, [&](int entry, int column) {
    return (weighted ? weight[entry] : 1.f) * row_of(values, other[entry], width)[column];
  });
}
