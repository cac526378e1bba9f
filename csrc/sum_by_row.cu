// The backward pass of taking rows, and the merge that ends every sum by row.
#include "sum_by_row.cuh"

extern "C" __global__ void take_rows_backward(float* __restrict__ partials, const int* __restrict__ slot_row,
                                              const int* __restrict__ order, const int* __restrict__ offsets,
                                              int rows, int width, const float* __restrict__ d_out) {
  sum_tile(partials, slot_row, order, offsets[rows], width,
           [&](int slot, int column) { return row_of(d_out, slot, width)[column]; });
}

// A block a row.
extern "C" __global__ void merge_partial_sums(float* __restrict__ out, const float* __restrict__ partials,
                                              const int* __restrict__ offsets, int width) {
  const int row = blockIdx.x, begin = offsets[row], end = offsets[row + 1];
  const int first_tile = begin / kTile, tiles = begin == end ? 0 : (end - 1) / kTile - first_tile + 1;
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    float sum = 0.f;
#pragma unroll 8
    for (int tile = 0; tile < tiles; ++tile) sum += row_of(partials, row + first_tile + tile, width)[column];
    row_of(out, row, width)[column] = sum;
  }
}
