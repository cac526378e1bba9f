// For kernels that give a warp one row at a time, and need some columns summed over all the rows.
#pragma once
#include "common.cuh"
#include "last_block.cuh"

constexpr int kRowThreads = ROW_THREADS, kRowWarps = kRowThreads / kWarp;

template <class Visit>
__device__ __forceinline__ void for_warps_rows(int rows, Visit visit) {
  for (int row = blockIdx.x * kRowWarps + threadIdx.x / kWarp; row < rows; row += gridDim.x * kRowWarps) visit(row);
}

// A lane's part of a row of kWidth: the columns lane, lane + 32, and so on, with zeros past the end.
template <int kWidth>
struct Spread {
  static constexpr int kHeld = (kWidth + kWarp - 1) / kWarp;
  float at[kHeld] = {};

  __device__ static int column(int i) { return i * kWarp + threadIdx.x % kWarp; }

  template <class Value>
  __device__ __forceinline__ static Spread of(Value value) {
    Spread row;
#pragma unroll
    for (int i = 0; i < kHeld; ++i) row.at[i] = column(i) < kWidth ? value(i) : 0.f;
    return row;
  }

  __device__ __forceinline__ static Spread load(const float* row) {
    return of([&](int i) { return row[column(i)]; });
  }

  __device__ __forceinline__ void store(float* row) const {
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      if (column(i) < kWidth) row[column(i)] = at[i];
  }

  __device__ __forceinline__ float sum() const {
    float total = 0.f;
#pragma unroll
    for (int i = 0; i < kHeld; ++i) total += at[i];
    return warp_sum(total);
  }
};

// out = the sum of the block's warps' rows.
template <int kWidth>
__device__ __forceinline__ void sum_warps(float* out, const Spread<kWidth>& mine) {
  constexpr int kAtOnce = 8;
  __shared__ float shared[kRowWarps][kAtOnce * kWarp];
#pragma unroll
  for (int first = 0; first < mine.kHeld; first += kAtOnce) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      if (first + i < mine.kHeld) shared[threadIdx.x / kWarp][mine.column(i)] = mine.at[first + i];
    __syncthreads();
    if (threadIdx.x < kAtOnce * kWarp && first * kWarp + threadIdx.x < kWidth) {
      float total = 0.f;
#pragma unroll
      for (int warp = 0; warp < kRowWarps; ++warp) total += shared[warp][threadIdx.x];
      out[first * kWarp + threadIdx.x] = total;
    }
  }
}

// out = the sum of every warp's row in the grid. `partials` has a row for each block.
template <int kWidth>
__device__ __forceinline__ void sum_grid(float* out, const Spread<kWidth>& mine, float* partials, unsigned* ticket) {
  if (gridDim.x == 1) return sum_warps(out, mine);
  sum_warps(row_of(partials, blockIdx.x, kWidth), mine);
  if (!arrives_last(ticket, gridDim.x)) return;
  Spread<kWidth> total;
#pragma unroll 4
  for (int block = threadIdx.x / kWarp; block < gridDim.x; block += kRowWarps)
    total = total.of([&](int i) { return total.at[i] + __ldcg(row_of(partials, block, kWidth) + total.column(i)); });
  sum_warps(out, total);
}
