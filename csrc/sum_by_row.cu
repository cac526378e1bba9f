// The backward pass of taking rows, and the merge that ends every sum by row.
#include "early_launch.cuh"
#include "sum_by_row.cuh"

extern "C" __global__ void take_rows_backward(float* partials, const int* slot_row,
                                              const int* order, const int* offsets,
                                              int rows, int width, const float* d_out) {
  await_turn();
  sum_tile(partials, slot_row, order, offsets[rows], width,
           [&](int slot, int column) { return row_of(d_out, slot, width)[column]; });
}

// A block a row.
extern "C" __global__ void merge_partial_sums(float* out, const float* partials,
                                              const int* offsets, int width) {
  await_turn();
  const int row = blockIdx.x, begin = offsets[row], end = offsets[row + 1];
  const int first_tile = begin / kTile, tiles = begin == end ? 0 : (end - 1) / kTile - first_tile + 1;
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    float sum = 0.f;
#pragma unroll 8
    for (int tile = 0; tile < tiles; ++tile) sum += row_of(partials, row + first_tile + tile, width)[column];
    row_of(out, row, width)[column] = sum;
  }
}
