// A warp's 32 by 32 patch of a product, summed in float32 registers, at each precision.
// `add` takes kStep of depth from two slabs, and `visit` gives each of the lane's sums with its place.
#pragma once
#include "common.cuh"

#define FLOAT32 0
#define TF32 1
#define BF16 2
#define TWO_TF32 3  // float32's accuracy on tensor cores: each operand is split into two TF32 parts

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

#if PRECISION == BF16
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

// Eight tensor-core products of 16 by 8. Operands are rounded, or split, as they leave shared memory.
template <class Left, class Right>
struct Patch {
  static constexpr int kStep = PRECISION == TF32 ? 8 : 16;
  using Sums = float[2][4][4];
  using Fragments = unsigned[2][4];  // a register for each half of a product's depth, and each of four lines
  Sums sums = {};

  // Four lanes share four lines, chosen so that one instruction reads them in either orientation.
  template <class Slab>
  __device__ static int line(int four, int i) {
    return Slab::kAlongDepth ? four + 8 * i : 4 * four + i;
  }

  // The lane's lines, at one of the next four depths.
  template <class Slab>
  __device__ __forceinline__ static void read(float (&held)[4], Slab slab, int first, int depth) {
    const int lane = threadIdx.x % kWarp;
    if constexpr (Slab::kAlongDepth) {
      const unsigned address = __cvta_generic_to_shared(&slab.at(first + lane, depth));
      unsigned bits[4];
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(bits[0]), "=r"(bits[1]), "=r"(bits[2]), "=r"(bits[3])
                   : "r"(address)
                   : "memory");
#pragma unroll
      for (int i = 0; i < 4; ++i) held[i] = __uint_as_float(bits[i]);
    } else {
      const float4 got = reinterpret_cast<const float4&>(slab.at(first + line<Slab>(lane / 4, 0), depth + lane % 4));
      held[0] = got.x, held[1] = got.y, held[2] = got.z, held[3] = got.w;
    }
  }

  // `rest` is for TWO_TF32. A tensor core ignores an operand's last 13 bits.
  template <class Slab>
  __device__ __forceinline__ static void load(Fragments& most, Fragments& rest, Slab slab, int first, int depth) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float x[4], next[4];
      read(x, slab, first, depth + 4 * half);
      if constexpr (PRECISION == BF16) read(next, slab, first, depth + 8 + 4 * half);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        unsigned& bits = most[half][i];
        if constexpr (PRECISION == TF32) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x[i]));
        else if constexpr (PRECISION == BF16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(next[i]), "f"(x[i]));
        else bits = __float_as_uint(x[i]), rest[half][i] = __float_as_uint(x[i] - __uint_as_float(bits & 0xffffe000u));
      }
    }
  }

  __device__ __forceinline__ static void multiply(Sums& to, const Fragments& a, const Fragments& b) {
#pragma unroll
    for (int i = 0; i < 2; ++i)
#pragma unroll
      for (int j = 0; j < 4; ++j)
        asm(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(to[i][j][0]), "+f"(to[i][j][1]), "+f"(to[i][j][2]), "+f"(to[i][j][3])
            : "r"(a[0][2 * i]), "r"(a[0][2 * i + 1]), "r"(a[1][2 * i]), "r"(a[1][2 * i + 1]), "r"(b[0][j]), "r"(b[1][j]));
  }

  __device__ __forceinline__ void add(Left left, Right right, int row, int column, int depth) {
    Fragments a, a_rest, b, b_rest;
    if constexpr (PRECISION != TWO_TF32) {
      load(a, a_rest, left, row, depth), load(b, b_rest, right, column, depth);
      multiply(sums, a, b);
    } else {
      // A tensor core's sums round towards 0, so over a long depth they would drift.
      Sums step = {};
#pragma unroll
      for (int k = 0; k < kStep; k += 8) {
        load(a, a_rest, left, row, depth + k), load(b, b_rest, right, column, depth + k);
        multiply(step, a_rest, b), multiply(step, a, b_rest), multiply(step, a, b);
      }
#pragma unroll
      for (int at = 0; at < 32; ++at) sums[at / 16][at / 4 % 4][at % 4] += step[at / 16][at / 4 % 4][at % 4];
    }
  }

  template <class Visit>
  __device__ __forceinline__ void visit(Visit visit) const {
    const int row = threadIdx.x % kWarp / 4, column = threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2; ++i)
#pragma unroll
      for (int j = 0; j < 4; ++j)
#pragma unroll
        for (int k = 0; k < 4; ++k) visit(line<Left>(row, 2 * i + k / 2), line<Right>(column + k % 2, j), sums[i][j][k]);
  }
};

#endif
