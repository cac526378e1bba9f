// A warp's 32 by 32 patch of a product, summed in float32 registers, at each precision.
// `add` takes kStep of depth from two slabs, and `visit` gives each of the lane's sums with its place.
#pragma once
#include "common.cuh"

#define FLOAT32 0
#define TF32 1
#define BF16 2

constexpr int kPatch = 32;

#if PRECISION == FLOAT32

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

#else

#if PRECISION == TF32
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#else
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#endif

// Eight tensor-core products of 16 by 8. Operands are rounded as they leave shared memory.
template <class Left, class Right>
struct Patch {
  static constexpr int kPacked = PRECISION == TF32 ? 1 : 2, kStep = 8 * kPacked;
  float sums[2][4][4] = {};

  // The lane's register for 8 lines and half a step.
  template <class Slab>
  __device__ __forceinline__ static unsigned rounded(Slab slab, int first, int depth, int half) {
    const int line = first + threadIdx.x % kWarp / 4, k = depth + kPacked * (4 * half + threadIdx.x % 4);
    unsigned bits;
    if constexpr (kPacked == 1) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(slab.at(line, k)));
    else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(slab.at(line, k + 1)), "f"(slab.at(line, k)));
    return bits;
  }

  __device__ __forceinline__ void add(Left left, Right right, int row, int column, int depth) {
    unsigned a[4][2], b[4][2];
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        a[i][half] = rounded(left, row + 8 * i, depth, half);
        b[i][half] = rounded(right, column + 8 * i, depth, half);
      }
#pragma unroll
    for (int i = 0; i < 2; ++i)
#pragma unroll
      for (int j = 0; j < 4; ++j)
        asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[i][j][0]), "+f"(sums[i][j][1]), "+f"(sums[i][j][2]), "+f"(sums[i][j][3])
                     : "r"(a[2 * i][0]), "r"(a[2 * i + 1][0]), "r"(a[2 * i][1]), "r"(a[2 * i + 1][1]), "r"(b[j][0]),
                       "r"(b[j][1]));
  }

  template <class Visit>
  __device__ __forceinline__ void visit(Visit visit) const {
    const int row = threadIdx.x % kWarp / 4, column = threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2; ++i)
#pragma unroll
      for (int j = 0; j < 4; ++j)
#pragma unroll
        for (int k = 0; k < 4; ++k) visit(16 * i + 8 * (k / 2) + row, 8 * j + column + k % 2, sums[i][j][k]);
  }
};

#endif
