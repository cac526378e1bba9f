// Moves rows by planned indices, half a warp a row. A negative index is skipped.
//
// Either table may be pinned host memory. The link is filled by loads in flight, not by multiprocessors,
// so each lane issues several and the grid strides: a few blocks do it, and leave the rest to compute.
#include "common.cuh"
#include "early_launch.cuh"
#include "time_code.cuh"

constexpr int kLanes = 16, kInFlight = 4;

// Only the grids for host memory have such large blocks.
__device__ __forceinline__ bool is_short() { return blockDim.x < 1024; }

template <class Move>
__device__ __forceinline__ void for_each_row(int rows, Move move) {
  const int groups = blockDim.x / kLanes;
  for (int row = blockIdx.x * groups + threadIdx.x / kLanes; row < rows; row += gridDim.x * groups) move(row);
}

template <class T>
__device__ __forceinline__ void copy_as(T* to, const T* from, int count) {
  for (int first = threadIdx.x % kLanes; first < count; first += kInFlight * kLanes) {
    T held[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      if (first + i * kLanes < count) held[i] = from[first + i * kLanes];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      if (first + i * kLanes < count) to[first + i * kLanes] = held[i];
  }
}

__device__ __forceinline__ void copy_row(float* to, const float* from, int width) {
  const bool aligned = (size_t(to) | size_t(from) | width * sizeof(float)) % sizeof(float4) == 0;
  if (aligned) copy_as(reinterpret_cast<float4*>(to), reinterpret_cast<const float4*>(from), width / 4);
  else copy_as(to, from, width);
}

// out[r, :width] = table[index[r]]
extern "C" __global__ void __launch_bounds__(1024)
    gather_rows(float* out, const float* table, const int* index, int rows, int width, int out_width) {
  await_turn(is_short());
  for_each_row(rows, [&](int row) {
    if (index[row] >= 0) copy_row(row_of(out, row, out_width), row_of(table, index[row], width), width);
  });
}

// table[index[r]] = values[r]. The plan gives no row two writers.
extern "C" __global__ void __launch_bounds__(1024)
    scatter_rows(float* table, const float* values, const int* index, int rows, int width) {
  await_turn(is_short());
  for_each_row(rows, [&](int row) {
    if (index[row] >= 0) copy_row(row_of(table, index[row], width), row_of(values, row, width), width);
  });
}

// out[:where[1]] = table[where[0], :where[1]], with each piece of that one long row moved as a row.
extern "C" __global__ void __launch_bounds__(1024)
    copy_record(float* out, const float* table, const int* where, int width, int piece) {
  await_turn(is_short());
  const float* from = row_of(table, where[0], width);
  const int words = where[1];
  for_each_row((words + piece - 1) / piece, [&](int row) {
    copy_row(out + row * piece, from + row * piece, min(piece, words - row * piece));
  });
}

// The last columns of out[r] = [features[index[r]] | time_code(gap[r])], or zeros for a negative index.
extern "C" __global__ void describe_events(float* out, const float* features, const int* index, const float* gap,
                                           const float* frequencies, int rows, int width, int code_width,
                                           int out_width) {
  await_turn();
  for_each_row(rows, [&](int row) {
    float* code = row_of(out, row, out_width) + out_width - code_width;
    if (index[row] < 0) {
      for (int c = int(threadIdx.x % kLanes) - width; c < code_width; c += kLanes) code[c] = 0.f;
      return;
    }
    copy_row(code - width, row_of(features, index[row], width), width);
    for (int c = threadIdx.x % kLanes; c < code_width; c += kLanes) code[c] = time_code(frequencies[c], gap[row]);
  });
}
