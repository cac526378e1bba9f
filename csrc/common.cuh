// Reductions over a warp, or over each kWidth lanes of it, 64-bit addressing and a binary search.
#pragma once

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

template <int kWidth = kWarp>
__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
  for (int lanes = kWidth / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(kAllLanes, value, lanes);
  return value;
}

template <int kWidth = kWarp>
__device__ __forceinline__ float warp_max(float value) {
#pragma unroll
  for (int lanes = kWidth / 2; lanes > 0; lanes /= 2) value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, lanes));
  return value;
}

// Lane i gets the warp's sum of values[i], in 31 shuffles: each round, a lane hands half of what it holds on.
__device__ __forceinline__ float warp_sums(float (&values)[kWarp]) {
#pragma unroll
  for (int half = kWarp / 2; half > 0; half /= 2) {
    const bool upper = threadIdx.x & half;
#pragma unroll
    for (int i = 0; i < kWarp / 2; ++i) {
      if (i >= half) continue;
      const float low = values[i], high = values[i + half];
      values[i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, half);
    }
  }
  return values[0];
}

// Unlike fmaxf, it keeps NaN, so that a run which diverges is noticed.
__device__ __forceinline__ float relu(float value) { return value < 0.f ? 0.f : value; }

// The start of a row. A table may hold more than 2^31 elements.
template <class T>
__device__ __forceinline__ T* row_of(T* table, long long row, int width) {
  return table + row * width;
}

// How many of the sorted values are below `bound`.
__device__ __forceinline__ int count_below(const int* __restrict__ sorted, int count, int bound) {
  int low = 0;
  while (count > 0) {
    const int half = count / 2;
    const bool below = sorted[low + half] < bound;
    low += below ? half + 1 : 0;
    count = below ? count - half - 1 : half;
  }
  return low;
}
