// Sums the gradients of slots into the rows that they hold, in a fixed order and without atomics.
//
// One popular node can fill thousands of slots, so work is divided by slot, not by row: the slots,
// sorted by row, are cut into tiles, and a block sums each row's run within its tile. Row and tile
// both rise along the sorted order, so row + tile names each such partial sum uniquely.
#pragma once
#include "common.cuh"

constexpr int kTile = TILE;

// term(slot, column) is what one slot adds to one column of its row.
template <class Term>
__device__ __forceinline__ void sum_tile(float* partials, const int* slot_row,
                                         const int* order, int filled, int width, Term term) {
  const int first = blockIdx.x * kTile, count = min(kTile, filled - first);
  if (count <= 0) return;
  __shared__ int slots[kTile], rows[kTile];
  if (threadIdx.x < kTile) {
    // Repeating the last slot keeps the loads below free of branches.
    const int slot = order[first + min(int(threadIdx.x), count - 1)];
    slots[threadIdx.x] = slot;
    rows[threadIdx.x] = slot_row[slot];
  }
  __syncthreads();

  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    float terms[kTile];
#pragma unroll
    for (int i = 0; i < kTile; ++i) terms[i] = term(slots[i], column);
    float sum = 0.f;
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      sum += terms[i];
      const bool run_ends = i + 1 == count || (i + 1 < count && rows[i + 1] != rows[i]);
      if (run_ends) {
        row_of(partials, rows[i] + blockIdx.x, width)[column] = sum;
        sum = 0.f;
      }
    }
  }
}
