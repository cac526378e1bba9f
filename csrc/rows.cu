// Moves rows by planned indices, a warp a row. Either table may be pinned host memory, so the grid
// strides: a few blocks fill the PCIe link and leave the other multiprocessors to compute.
// A negative index is skipped.
#include "common.cuh"
#include "time_code.cuh"

template <class Move>
__device__ __forceinline__ void for_each_row(int rows, Move move) {
  const int warps = blockDim.x / kWarp;
  for (int row = blockIdx.x * warps + threadIdx.x / kWarp; row < rows; row += gridDim.x * warps) move(row);
}

template <class T>
__device__ __forceinline__ void copy_as(T* __restrict__ to, const T* __restrict__ from, int count) {
  // Both loads start before either store, so a row of up to 64 elements costs one round trip.
  for (int i = threadIdx.x % kWarp; i < count; i += 2 * kWarp) {
    const bool pair = i + kWarp < count;
    const T first = from[i], second = pair ? from[i + kWarp] : T{};
    to[i] = first;
    if (pair) to[i + kWarp] = second;
  }
}

__device__ __forceinline__ void copy_row(float* to, const float* from, int width) {
  const bool aligned = (size_t(to) | size_t(from) | width * sizeof(float)) % sizeof(float4) == 0;
  if (aligned) copy_as(reinterpret_cast<float4*>(to), reinterpret_cast<const float4*>(from), width / 4);
  else copy_as(to, from, width);
}

// out[r, :width] = table[index[r]]
extern "C" __global__ void gather_rows(float* out, const float* table, const int* index, int rows, int width,
                                       int out_width) {
  for_each_row(rows, [&](int row) {
    if (index[row] >= 0) copy_row(row_of(out, row, out_width), row_of(table, index[row], width), width);
  });
}

// table[index[r]] = values[r]. The plan gives no row two writers.
extern "C" __global__ void scatter_rows(float* table, const float* values, const int* index, int rows, int width) {
  for_each_row(rows, [&](int row) {
    if (index[row] >= 0) copy_row(row_of(table, index[row], width), row_of(values, row, width), width);
  });
}

// The last columns of out[r] = [features[index[r]] | time_code(gap[r])]
extern "C" __global__ void describe_events(float* out, const float* features, const int* index, const float* gap,
                                           const float* frequencies, int rows, int width, int code_width,
                                           int out_width) {
  for_each_row(rows, [&](int row) {
    if (index[row] < 0) return;
    float* code = row_of(out, row, out_width) + out_width - code_width;
    copy_row(code - width, row_of(features, index[row], width), width);
    for (int c = threadIdx.x % kWarp; c < code_width; c += kWarp) code[c] = time_code(frequencies[c], gap[row]);
  });
}
