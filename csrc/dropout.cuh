// Dropout's factors, as engine/kernels/dropout.py lays them out, and the GELU that they often follow.
#pragma once

struct Window {
  const float* masks;  // null where nothing is dropped
  const int* keys;
  int shift, period;

  struct Factors {
    const float* first;
    __device__ __forceinline__ float operator[](int i) const { return first ? __ldg(first + i) : 1.f; }
  };

  __device__ __forceinline__ Factors of(int root, int skipped = 0) const {
    return {masks ? masks + (keys[root] + shift) % period + skipped : nullptr};
  }
};

__device__ __forceinline__ float normal_share(float x) { return 0.5f + 0.5f * erff(0.70710678f * x); }
__device__ __forceinline__ float gelu(float x) { return x * normal_share(x); }
__device__ __forceinline__ float gelu_slope(float x) { return normal_share(x) + 0.39894228f * x * expf(-0.5f * x * x); }
