// A warp's 32 by 32 patch of a product.
// `add` takes kStep of depth from two slabs, and `visit` gives each of the lane's sums with its place.
#pragma once
#include "common.cuh"

constexpr int kPatch = 32;

// A lane has 8 rows and 4 columns, chosen so that it can read either orientation 16 bytes at a time.
template <class Left, class Right>
struct Patch {
  static constexpr int kStep = 4, kRows = 8, kColumns = 4;
  float sums[kRows][kColumns] = {};

  template <class Slab, int kHeld>
  __device__ static int line(int lane, int i) {
    constexpr int kLanes = kPatch / kHeld;
    return Slab::kAlongDepth ? lane + kLanes * i : 4 * (lane + kLanes * (i / 4)) + i % 4;
  }

  template <int kHeld, class Slab>
  __device__ __forceinline__ static void read(float (&held)[kHeld][kStep], Slab slab, int first, int lane, int depth) {
#pragma unroll
    for (int piece = 0; piece < kHeld; ++piece) {
      const int i = Slab::kAlongDepth ? piece : piece / 4 * 4, k = Slab::kAlongDepth ? 0 : piece % 4;
      const float4 got = reinterpret_cast<const float4&>(slab.at(first + line<Slab, kHeld>(lane, i), depth + k));
      const float four[] = {got.x, got.y, got.z, got.w};
#pragma unroll
      for (int j = 0; j < 4; ++j) (Slab::kAlongDepth ? held[i][j] : held[i + j][k]) = four[j];
    }
  }

  __device__ __forceinline__ void add(Left left, Right right, int row, int column, int depth) {
    float a[kRows][kStep], b[kColumns][kStep];
    read(a, left, row, threadIdx.x % kWarp / 8, depth);
    read(b, right, column, threadIdx.x % 8, depth);
#pragma unroll
    for (int k = 0; k < kStep; ++k)
#pragma unroll
      for (int i = 0; i < kRows; ++i)
#pragma unroll
        for (int j = 0; j < kColumns; ++j) sums[i][j] = fmaf(a[i][k], b[j][k], sums[i][j]);
  }

  template <class Visit>
  __device__ __forceinline__ void visit(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kRows; ++i)
#pragma unroll
      for (int j = 0; j < kColumns; ++j)
        visit(line<Left, kRows>(threadIdx.x % kWarp / 8, i), line<Right, kColumns>(threadIdx.x % 8, j), sums[i][j]);
  }
};
