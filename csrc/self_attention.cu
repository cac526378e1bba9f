// Attention among the tokens of short sequences. A block takes one head of one sequence.
//
// projected is [sequences, tokens, 3, heads, width], with the queries, keys and values; out is
// [sequences, tokens, heads, width]; weights is [sequences, heads, tokens, tokens], before dropout.
#include "dropout.cuh"
#include "product_operand.cuh"
#include "product_patch.cuh"

constexpr int kMost = 2 * kPatch, kThreads = 4 * kWarp, kDepth = 32;
using Along = Slab<kMost, kDepth, true>;
using Across = Slab<kMost, kMost, false>;
static_assert(Across::kFloats <= 2 * Along::kFloats);

// The tokens by the tokens, in shared memory, as a product's left side or as its transpose.
template <bool kAlong>
struct Square {
  static constexpr bool kAlongDepth = kAlong;
  static constexpr int kStride = kMost + 4;
  float* data;
  __device__ __forceinline__ float& at(int line, int depth) const {
    return data[kAlong ? line * kStride + depth : depth * kStride + line];
  }
};

struct Head {
  int tokens, heads, width;
  float* slabs;
  Square<true> square;

  __device__ __forceinline__ static int patch_row() { return threadIdx.x / kWarp / 2 * kPatch; }
  __device__ __forceinline__ static int patch_column() { return threadIdx.x / kWarp % 2 * kPatch; }

  // This head's columns of one of a table's parts.
  template <class T>
  __device__ __forceinline__ T* part(T* table, int which, int parts) const {
    return row_of(table, blockIdx.x / heads * (long long)tokens, stride(parts)) +
           (which * heads + blockIdx.x % heads) * width;
  }

  __device__ __forceinline__ int stride(int parts) const { return parts * heads * width; }

  __device__ __forceinline__ static void wait_for_copies() {
    end_copy_group();
    wait_for_copy_groups<0>();
    __syncthreads();
  }

  // square = left x the transpose of right, which is one of the three projections.
  __device__ __forceinline__ void dot(const float* left, int left_parts, const float* right) const {
    Feed<Along, kThreads> left_feed({left, tokens, stride(left_parts), true}, 0, 0);
    Feed<Along, kThreads> right_feed({right, tokens, stride(3), true}, 0, 0);
    const Along lefts{slabs}, rights{slabs + Along::kFloats};
    Patch<Along, Along> patch;
    for (int undone = width; undone > 0; undone -= kDepth) {
      left_feed.fill(lefts, undone), right_feed.fill(rights, undone);
      wait_for_copies();
#pragma unroll 2
      for (int k = 0; k < min(undone, kDepth); k += patch.kStep) patch.add(lefts, rights, patch_row(), patch_column(), k);
      __syncthreads();
    }
    patch.visit([&](int i, int j, float sum) { square.at(patch_row() + i, patch_column() + j) = sum; });
    __syncthreads();
  }

  // out = the square, or its transpose, x right.
  template <bool kAlong>
  __device__ __forceinline__ void mix(float* out, int out_parts, const float* right, int right_parts) const {
    for (int first = 0; first < width; first += kMost) {
      Feed<Across, kThreads>({right, width, stride(right_parts), false}, first, 0).fill(Across{slabs}, tokens);
      wait_for_copies();
      Patch<Square<kAlong>, Across> patch;
#pragma unroll 2
      for (int k = 0; k < tokens; k += patch.kStep) patch.add({square.data}, {slabs}, patch_row(), patch_column(), k);
      patch.visit([&](int i, int j, float sum) {
        const int token = patch_row() + i, column = first + patch_column() + j;
        if (token < tokens && column < width) out[token * stride(out_parts) + column] = sum;
      });
      __syncthreads();
    }
  }

  // Gives a warp each row of the square in turn. A lane gets two places in a head's weights, or -1 for none.
  template <class Visit>
  __device__ __forceinline__ void for_each_row(Visit visit) const {
    const int lane = threadIdx.x % kWarp;
#pragma unroll 4
    for (int row = threadIdx.x / kWarp; row < kMost; row += kThreads / kWarp) {
      const auto place = [&](int column) { return row < tokens && column < tokens ? row * tokens + column : -1; };
      visit(square.at(row, lane), square.at(row, kWarp + lane), place(lane), place(kWarp + lane));
    }
  }

  __device__ __forceinline__ Window::Factors factors(Window window) const {
    return window.of(blockIdx.x / heads, blockIdx.x % heads * tokens * tokens);
  }
};

__device__ __forceinline__ Head take_head(int tokens, int heads, int width) {
  __shared__ float4 slabs[2 * Along::kFloats / 4], square[kMost * Square<true>::kStride / 4];
  return {tokens, heads, width, reinterpret_cast<float*>(slabs), {reinterpret_cast<float*>(square)}};
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    self_attention_forward(float* __restrict__ out, float* __restrict__ weights, const float* projected, Window window,
                           int tokens, int heads, int width, float scale) {
  const Head head = take_head(tokens, heads, width);
  const Window::Factors factors = head.factors(window);
  weights = row_of(weights, blockIdx.x, tokens * tokens);
  head.dot(head.part(projected, 0, 3), 3, head.part(projected, 1, 3));
  head.for_each_row([&](float& a, float& b, int at_a, int at_b) {
    const float score_a = at_a < 0 ? -3.4e38f : a * scale, score_b = at_b < 0 ? -3.4e38f : b * scale;
    const float top = warp_max(fmaxf(score_a, score_b)), power_a = expf(score_a - top), power_b = expf(score_b - top);
    const float inverse = 1.f / warp_sum(power_a + power_b);
    a = at_a < 0 ? 0.f : (weights[at_a] = power_a * inverse) * factors[at_a];
    b = at_b < 0 ? 0.f : (weights[at_b] = power_b * inverse) * factors[at_b];
  });
  head.mix<true>(head.part(out, 0, 1), 1, head.part(projected, 2, 3), 3);
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    self_attention_backward(float* __restrict__ d_projected, const float* d_out, const float* __restrict__ weights,
                            const float* projected, Window window, int tokens, int heads, int width, float scale) {
  const Head head = take_head(tokens, heads, width);
  const Window::Factors factors = head.factors(window);
  weights = row_of(weights, blockIdx.x, tokens * tokens);
  head.dot(head.part(d_out, 0, 1), 1, head.part(projected, 2, 3));
  head.for_each_row([&](float& a, float& b, int at_a, int at_b) {
    const float weight_a = at_a < 0 ? 0.f : weights[at_a], d_a = at_a < 0 ? 0.f : a * factors[at_a];
    const float weight_b = at_b < 0 ? 0.f : weights[at_b], d_b = at_b < 0 ? 0.f : b * factors[at_b];
    const float mean = warp_sum(weight_a * d_a + weight_b * d_b);
    a = scale * weight_a * (d_a - mean), b = scale * weight_b * (d_b - mean);
  });
  head.mix<true>(head.part(d_projected, 0, 3), 3, head.part(projected, 1, 3), 3);
  head.mix<false>(head.part(d_projected, 1, 3), 3, head.part(projected, 0, 3), 3);
  head.for_each_row([&](float& a, float& b, int at_a, int at_b) {
    a = at_a < 0 ? 0.f : weights[at_a] * factors[at_a], b = at_b < 0 ? 0.f : weights[at_b] * factors[at_b];
  });
  head.mix<false>(head.part(d_projected, 2, 3), 3, head.part(d_out, 0, 1), 1);
}
