// Dropout together with the step before or after it, so that the values pass through memory once.
#include "dropout.cuh"

constexpr int kPiece = PIECE, kThreads = THREADS, kEach = kPiece / kThreads;

// A block takes a piece of one root's `width` values. All of its loads come before its first store.
template <class Value>
__device__ __forceinline__ void fill(float* out, Window window, int width, Value value) {
  const int pieces = (width + kPiece - 1) / kPiece, root = blockIdx.x / pieces;
  const int first = blockIdx.x % pieces * kPiece + threadIdx.x;
  const Window::Factors factors = window.of(root);
  const long long start = root * (long long)width;
  float held[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int at = min(first + i * kThreads, width - 1);
    held[i] = value(start + at, factors[at]);
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i)
    if (first + i * kThreads < width) out[start + first + i * kThreads] = held[i];
}

extern "C" __global__ void gelu_dropout_forward(float* out, Window window, int width, const float* values) {
  fill(out, window, width, [&](long long at, float factor) { return gelu(values[at]) * factor; });
}

extern "C" __global__ void gelu_dropout_backward(float* d_values, Window window, int width, const float* d_out,
                                                 const float* values) {
  fill(d_values, window, width, [&](long long at, float factor) { return d_out[at] * factor * gelu_slope(values[at]); });
}

extern "C" __global__ void dropout_add_forward(float* out, Window window, int width, const float* values,
                                               const float* residual) {
  fill(out, window, width, [&](long long at, float factor) { return residual[at] + values[at] * factor; });
}

extern "C" __global__ void dropout_add_backward(float* d_values, Window window, int width, const float* d_out) {
  fill(d_values, window, width, [&](long long at, float factor) { return d_out[at] * factor; });
}
