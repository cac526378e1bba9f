// log(1 + ReLU(G)), where G is the Gram matrix of two nodes' walks together. A warp takes one G.
#include "common.cuh"

constexpr int kLengths = LENGTHS, kSide = 2 * kLengths, kWalkWidth = WALK_WIDTH;
static_assert(kWalkWidth == 4 * kWarp && kSide * kSide % kWarp == 0, "a lane has four columns of every walk");

// out is [pairs, lefts, rights, kSide, kSide]. A negative row stands for walks of 0.
extern "C" __global__ void walk_products(float* out, const float* walks, const int* left, const int* right, int count,
                                         int lefts, int rights) {
  const int at = blockIdx.x * (blockDim.x / kWarp) + threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  if (at >= count) return;
  const int rows[] = {left[at / rights], right[at / (lefts * rights) * rights + at % rights]};
  float4 held[kSide];
#pragma unroll
  for (int i = 0; i < kSide; ++i) {
    const float* walk = row_of(walks, rows[i / kLengths], kLengths * kWalkWidth) + i % kLengths * kWalkWidth;
    held[i] = rows[i / kLengths] < 0 ? float4{} : float4{walk[lane], walk[32 + lane], walk[64 + lane], walk[96 + lane]};
  }
#pragma unroll
  for (int first = 0; first < kSide * kSide; first += kWarp) {
    float terms[kWarp];
#pragma unroll
    for (int i = 0; i < kWarp; ++i) {
      const float4 a = held[(first + i) / kSide], b = held[(first + i) % kSide];
      terms[i] = a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    // Two hubs' products may overflow. fmaxf turns NaN into 0.
    row_of(out, at, kSide * kSide)[first + lane] = log1pf(fminf(fmaxf(warp_sums(terms), 0.f), 3.4028235e38f));
  }
}
