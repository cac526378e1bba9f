// One head's vector, shared among a team of kLanes neighbouring lanes, in loads of up to 16 bytes.
// Half types stay packed in registers, and all arithmetic is float32.
#pragma once
#include "common.cuh"

constexpr int kLanes = LANES;

__device__ __forceinline__ int team_lane() { return threadIdx.x % kLanes; }

// Every lane of the warp must reach these together.
__device__ __forceinline__ float team_sum(float value) { return warp_sum<kLanes>(value); }
__device__ __forceinline__ float team_max(float value) { return warp_max<kLanes>(value); }

#if DTYPE == 0  // float32
using Element = unsigned;
__device__ __forceinline__ float widen(unsigned word, int) { return __uint_as_float(word); }
__device__ __forceinline__ unsigned narrow(float value) { return __float_as_uint(value); }
#elif DTYPE == 1  // bfloat16
using Element = unsigned short;
__device__ __forceinline__ float widen(unsigned word, int high) {
  return __uint_as_float(high ? word & 0xffff0000u : word << 16);
}
__device__ __forceinline__ unsigned narrow(float value) {  // to nearest even, by hand: sm_75 cannot
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}
#else  // float16
using Element = unsigned short;
__device__ __forceinline__ float widen(unsigned word, int high) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(Element(high ? word >> 16 : word)));
  return value;
}
__device__ __forceinline__ unsigned narrow(float value) {
  Element bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

template <int kBytes>
__device__ __forceinline__ void load_words(unsigned* words, const Element* from) {
  if constexpr (kBytes == 16) {
    const uint4 loaded = __ldg(reinterpret_cast<const uint4*>(from));
    words[0] = loaded.x, words[1] = loaded.y, words[2] = loaded.z, words[3] = loaded.w;
  } else if constexpr (kBytes == 8) {
    const uint2 loaded = __ldg(reinterpret_cast<const uint2*>(from));
    words[0] = loaded.x, words[1] = loaded.y;
  } else if constexpr (kBytes == 4) {
    words[0] = __ldg(reinterpret_cast<const unsigned*>(from));
  } else {
    words[0] = __ldg(from);
  }
}

template <int kBytes>
__device__ __forceinline__ void store_words(Element* to, const unsigned* words) {
  if constexpr (kBytes == 16) *reinterpret_cast<uint4*>(to) = make_uint4(words[0], words[1], words[2], words[3]);
  else if constexpr (kBytes == 8) *reinterpret_cast<uint2*>(to) = make_uint2(words[0], words[1]);
  else if constexpr (kBytes == 4) *reinterpret_cast<unsigned*>(to) = words[0];
  else *to = words[0];
}

// A vector of width 1 is held whole by every lane, so that sums over it need no shuffle.
template <int kWidth>
struct Fragment {
  static constexpr int kRowBytes = kWidth * sizeof(Element);
  static constexpr int kBytes = kRowBytes % 16 ? kRowBytes & -kRowBytes : 16;
  static constexpr int kVector = kBytes / sizeof(Element), kWords = (kBytes + 3) / 4, kPacked = kVector / kWords;
  static constexpr int kLoads = (kWidth + kVector * kLanes - 1) / (kVector * kLanes);
  static constexpr int kSize = kLoads * kVector;  // the elements that a lane holds, with zeros past the width

  unsigned words[kLoads][kWords];

  __device__ static int column(int i) {
    return kWidth == 1 ? 0 : (i / kVector * kLanes + team_lane()) * kVector + i % kVector;
  }
  __device__ static bool holds(int i) { return kWidth % (kVector * kLanes) == 0 || column(i) < kWidth; }
  __device__ static float total(float share) { return kWidth == 1 ? share : team_sum(share); }

  __device__ static Fragment load(const Element* table, long long row) {
    Fragment fragment{};
#pragma unroll
    for (int i = 0; i < kSize; i += kVector)
      if (holds(i)) load_words<kBytes>(fragment.words[i / kVector], row_of(table, row, kWidth) + column(i));
    return fragment;
  }

  // Stores value(i) for each of this lane's elements.
  template <class Value>
  __device__ static void store(Element* table, long long row, Value value) {
#pragma unroll
    for (int i = 0; i < kSize; i += kVector) {
      unsigned packed[kWords] = {};
#pragma unroll
      for (int j = 0; j < kVector; ++j) packed[j / kPacked] |= narrow(value(i + j)) << 16 * (j % kPacked);
      if (kWidth == 1 ? team_lane() == 0 : holds(i)) store_words<kBytes>(row_of(table, row, kWidth) + column(i), packed);
    }
  }

  __device__ float operator[](int i) const { return widen(words[i / kVector][i % kVector / kPacked], i % kPacked); }

  template <class Vector>
  __device__ float dot(const Vector& other) const {
    float share = 0.f;
#pragma unroll
    for (int i = 0; i < kSize; ++i) share += (*this)[i] * other[i];
    return total(share);
  }
};
