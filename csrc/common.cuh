// Reductions over a warp, or over each kWidth lanes of it, and 64-bit addressing, shared by every kernel.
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

// The start of a row. A table may hold more than 2^31 elements.
template <class T>
__device__ __forceinline__ T* row_of(T* table, long long row, int width) {
  return table + row * width;
}
