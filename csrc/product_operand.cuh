// One side of a matrix product, and its way into shared memory, where it keeps its orientation.
#pragma once
#include "common.cuh"

// A matrix of `lines` (the left's rows, or the right's columns) by the product's depth.
struct Operand {
  const float* data;
  int lines, stride;
  int along_depth;  // whether neighbours in memory differ in depth, or else in line
};

// From Ampere on, these two do not wait for the copy.
__device__ __forceinline__ void copy_four(float* to, const float* from) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
#else
  *reinterpret_cast<float4*>(to) = *reinterpret_cast<const float4*>(from);
#endif
}

__device__ __forceinline__ void copy_or_zero(float* to, const float* from, bool exists) {
  if (!exists) *to = 0.f;
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to);
  if (exists) asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(from) : "memory");
#else
  if (exists) *to = *from;
#endif
}

__device__ __forceinline__ void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int kLeftInFlight>
__device__ __forceinline__ void wait_for_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kLeftInFlight) : "memory");
#endif
}

// kLines by kDepth of an operand, in shared memory. The padding spreads a warp's reads over all banks.
template <int kLines, int kDepth, bool kAlong>
struct Slab {
  static constexpr bool kAlongDepth = kAlong;
  static constexpr int kOuter = kAlong ? kLines : kDepth, kInner = kAlong ? kDepth : kLines;
  static constexpr int kStride = kInner + (kAlong ? 4 : 8), kFloats = kOuter * kStride;
  float* data;

  __device__ __forceinline__ const float& at(int line, int depth) const {
    return data[kAlong ? line * kStride + depth : depth * kStride + line];
  }
};

// A thread's part in filling one slab after another, in pieces of four floats. Depth past the end is
// filled with zeros. Lines past the end are left as they are, since no result of theirs is stored.
template <class Slab, int kThreads>
struct Feed {
  static constexpr bool kAlong = Slab::kAlongDepth;
  static constexpr int kAcross = Slab::kInner / 4, kDown = kThreads / kAcross, kPieces = Slab::kOuter / kDown;
  static constexpr int kDepth = kAlong ? Slab::kInner : Slab::kOuter;
  static_assert(kPieces * kDown == Slab::kOuter, "every thread has as many pieces");

  const int outer = threadIdx.x / kAcross, inner = threadIdx.x % kAcross * 4;
  const float* from;
  int stride, lines;  // from this thread's first on
  bool by_fours;

  __device__ Feed(const Operand& operand, int line, int depth)
      : from(row_of(operand.data, outer + (kAlong ? line : depth), operand.stride) + inner + (kAlong ? depth : line)),
        stride(operand.stride),
        lines(operand.lines - line - (kAlong ? outer : inner)),
        by_fours((size_t(operand.data) | stride * sizeof(float)) % sizeof(float4) == 0 && (kAlong || lines >= 4)) {}

  __device__ __forceinline__ void fill(Slab slab, int depth_left) {
    float* to = slab.data + outer * Slab::kStride + inner;
    if (by_fours && depth_left >= kDepth) {
#pragma unroll
      for (int down = 0; down < Slab::kOuter; down += kDown)
        if (!kAlong || down < lines) copy_four(to + down * Slab::kStride, row_of(from, down, stride));
    } else if (lines > 0) {
#pragma unroll
      for (int down = 0; down < Slab::kOuter; down += kDown) {
        const int floats = kAlong ? (down < lines ? depth_left - inner : 0) : (outer + down < depth_left ? lines : 0);
#pragma unroll
        for (int i = 0; i < 4; ++i) copy_or_zero(to + down * Slab::kStride + i, row_of(from, down, stride) + i, i < floats);
      }
    }
    from = row_of(from, kDepth, kAlong ? 1 : stride);
  }
};
