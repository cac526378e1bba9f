// One side of a warp's product, on its way from global memory through registers to a tensor core.
//
// Those take TF32. For float32 each operand is split into two TF32 parts, and three of their four products
// are summed (Ootomo and Yokota, 2022). The result is as accurate as float32's own.
#pragma once
#include "product.cuh"

constexpr int kStep = 16;  // of depth
constexpr bool kSplits = PRECISION == 0, kToBf16 = PRECISION == 2;

// A tensor core ignores an operand's last 13 bits, so adding half of what they hold rounds it.
__device__ __forceinline__ unsigned first_part(float x) {
  unsigned bits = __float_as_uint(x) + 0x1000;  // a NaN that this spoils lives on in the second part
  if constexpr (kToBf16) asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(bits) : "f"(x));
  else if constexpr (!kSplits) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

__device__ __forceinline__ unsigned second_part(float x, unsigned first) {
  return __float_as_uint(x - __uint_as_float(first & 0xffffe000u));
}

__device__ __forceinline__ bool is_aligned(const float* start, int stride) {
  return (size_t(start) | stride * sizeof(float)) % sizeof(float4) == 0;
}

__device__ __forceinline__ void store_some(float* to, int stride, float4 four, int count) {
  const float each[] = {four.x, four.y, four.z, four.w};
#pragma unroll
  for (int i = 0; i < 4; ++i)
    if (i < count) *row_of(to, i, stride) = each[i];
}

using Parts = unsigned[4][4];  // [line][depth]

// A lane has four lines by four of a step's depth. Any order of the depth will do, if both sides agree.
// Depth past the end is 0. Lines past the end may be anything, since no result of theirs is stored.
template <bool kAlong>
struct Side {
  const float* from;
  const int stride, lines;
  const bool aligned;
  float4 next[4] = {};
  Parts first, second;

  __device__ Side(const Operand& operand, int line, int depth)
      : stride(operand.stride), lines(max(1, operand.lines - line)), aligned(is_aligned(operand.data, stride)) {
    line = line < operand.lines ? line : 0, depth += threadIdx.x % 4 * 4;
    from = row_of(operand.data, kAlong ? line : depth, stride) + (kAlong ? depth : line);
  }

  __device__ __forceinline__ void load_whole() {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (!kAlong || i < lines) next[i] = *reinterpret_cast<const float4*>(row_of(from, i, stride));
    from = row_of(from, kStep, kAlong ? 1 : stride);
  }

  __device__ __forceinline__ void load(int depth_left) {
    if (aligned && depth_left >= kStep) return load_whole();
    // A short end is packed into the step's first half, so that the second can be skipped.
    const int lane = threadIdx.x % 4, apart = kAlong ? 1 : stride;
    const bool packed = depth_left <= kStep / 2;
    const int own = packed ? min(2, depth_left - 2 * lane) : depth_left - 4 * lane;
    const float* at = row_of(from, packed ? -2 * lane : 0, apart);
#pragma unroll
    for (int i = 0; i < 4; ++i, at += stride)
      next[i] = load_some(at, i < (kAlong ? lines : own) ? (kAlong ? own : lines) : 0);
    from = row_of(from, kStep, kAlong ? 1 : stride);
  }

  __device__ __forceinline__ void take() {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float four[] = {next[i].x, next[i].y, next[i].z, next[i].w};
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        unsigned &high = kAlong ? first[i][j] : first[j][i], &low = kAlong ? second[i][j] : second[j][i];
        high = first_part(four[j]), low = second_part(four[j], high);
        if constexpr (kSplits) asm volatile("" : "+r"(high), "+r"(low));  // before the next loads need the registers
      }
    }
  }

  __device__ __forceinline__ void add_lines(float4& sums) const {
    static_assert(!kAlong, "the launcher lays a left whose rows are summed across the depth");
    add(sums, next[0]), add(sums, next[1]), add(sums, next[2]), add(sums, next[3]);
  }
};

// Of 16 rows by 8 columns, over 8 of depth.
__device__ __forceinline__ void add_product(float (&sums)[4], const Parts& left, const Parts& right, int row, int column,
                                            int depth) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[row][depth]), "r"(left[row + 1][depth]), "r"(left[row][depth + 1]), "r"(left[row + 1][depth + 1]),
        "r"(right[column][depth]), "r"(right[column][depth + 1]));
}
