// One side of a matrix product, and its way into shared memory, where it keeps its orientation.
#pragma once
#include "common.cuh"

// A matrix of `lines` (the left's rows, or the right's columns) by the product's depth.
struct Operand {
  const float* data;
  int lines, stride;
  int along_depth;  // whether neighbours in memory differ in depth, or else in line
};

// Copies `floats` of a piece of kFloats, and fills the rest with zeros. From Ampere on, without waiting.
template <int kFloats>
__device__ __forceinline__ void copy_piece(float* to, const float* from, int floats) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to);
  if constexpr (kFloats == 4)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(4 * floats) : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(address), "l"(from), "r"(4 * floats) : "memory");
#else
#pragma unroll
  for (int i = 0; i < kFloats; ++i) to[i] = i < floats ? from[i] : 0.f;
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

  template <int kThreads>
  __device__ __forceinline__ void fill(const Operand& from, int line, int depth, int depth_end) const {
    const float* corner = row_of(from.data, kAlong ? line : depth, from.stride) + (kAlong ? depth : line);
    const int lines = from.lines - line, depths = depth_end - depth;
    const int outers = kAlong ? lines : depths, inners = kAlong ? depths : lines;
    const bool aligned = (size_t(from.data) | from.stride * sizeof(float)) % sizeof(float4) == 0;
    if (aligned) fill_in<kThreads, 4>(corner, from.stride, outers, inners);
    else fill_in<kThreads, 1>(corner, from.stride, outers, inners);
  }

  template <int kThreads, int kPiece>
  __device__ __forceinline__ void fill_in(const float* corner, int stride, int outers, int inners) const {
    constexpr int kAcross = kInner / kPiece, kDown = kThreads / kAcross;
    const int inner = threadIdx.x % kAcross * kPiece, floats = max(0, min(kPiece, inners - inner));
#pragma unroll
    for (int first = 0; first < kOuter; first += kDown) {
      const int outer = first + threadIdx.x / kAcross;
      if (kOuter % kDown && outer >= kOuter) break;
      const int wanted = outer < outers ? floats : 0;
      copy_piece<kPiece>(data + outer * kStride + inner, wanted ? row_of(corner, outer, stride) + inner : corner, wanted);
    }
  }
};
