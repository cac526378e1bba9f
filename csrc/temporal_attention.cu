// Attention from each root over x_j = [node row | event features | time code] of its neighbours.
//
// The queries arrive already projected into x's space, and the sums leave unprojected, so no key, no
// value and no x is ever stored. A block takes one root, and a thread takes columns of x for all of
// its neighbours at once, which puts that many independent loads in flight.
//
// queries, out and their gradients are [heads, roots, kWidth]; weights is [roots, heads, neighbours].
#include "early_launch.cuh"
#include "sum_by_row.cuh"
#include "time_code.cuh"

constexpr int kDim = DIM, kFeatures = FEATURES, kCode = CODE, kHeads = HEADS, kNeighbours = NEIGHBOURS;
constexpr int kWidth = kDim + kFeatures + kCode;
constexpr int kThreads = THREADS, kWarps = kThreads / kWarp;
static_assert(kNeighbours <= kWarp, "the softmax gives each neighbour a lane");
constexpr int kDotGroups = (kHeads * kNeighbours + kWarp - 1) / kWarp;

__host__ __device__ constexpr int rounds_for(int columns) { return (columns + kThreads - 1) / kThreads; }
constexpr int kRounds = rounds_for(kDim) + rounds_for(kFeatures) + rounds_for(kCode);
constexpr bool kHolds = kRounds * (kNeighbours + kHeads) <= MOST_HELD;
using Held = float[kHolds ? kRounds : 1][kNeighbours + kHeads];  // a column of each x, and of each head's vector

struct Shared {
  // A missing neighbour borrows the tables' first rows, which spares a branch for each load. Its mix is 0.
  const float *node[kNeighbours], *features[kNeighbours];
  float age[kNeighbours], longest_age;
  bool present[kNeighbours];
  float dots[kWarps][kDotGroups * kWarp];
  float mix[kHeads][kNeighbours];
  int spared[kHeads];
};

struct Root {
  Shared& shared;
  const float *frequencies, *vectors;

  __device__ void load(const float* nodes, const float* features, const int* row, const int* feature,
                       const float* age, const int* dropout_mask) const {
    for (int head = kThreads - 1 - threadIdx.x; head < kHeads; head += kThreads)
      shared.spared[head] = row_of(dropout_mask, blockIdx.x, kHeads)[head];
    if (const int j = threadIdx.x; j < kWarp) {
      const long long slot = blockIdx.x * (long long)kNeighbours + min(j, kNeighbours - 1);
      const int own_row = row[slot], own_feature = feature[slot];
      const float own_age = age[slot], longest_age = warp_max(fabsf(own_age));
      if (j == 0) shared.longest_age = longest_age;
      if (j < kNeighbours) {
        shared.node[j] = row_of(nodes, max(own_row, 0), kDim);
        shared.features[j] = row_of(features, max(own_feature, 0), kFeatures);
        shared.age[j] = own_age;
        shared.present[j] = own_row >= 0;
      }
    }
    __syncthreads();
  }

  template <class T>
  __device__ static T* of_head(T* table, int head) {
    return row_of(table, head * (long long)gridDim.x + blockIdx.x, kWidth);
  }

  // x is loaded once and held in registers if it fits there, and otherwise loaded again.
  template <int kFirst, int kColumns, int kFirstHeld, bool kAgain, class Load, class Visit>
  __device__ __forceinline__ void for_part(Held& held, Load load, Visit visit) const {
#pragma unroll(kHolds ? kRounds : 1)
    for (int round = 0; round < rounds_for(kColumns); ++round) {
      const int column = round * kThreads + threadIdx.x;
      if (column >= kColumns) continue;
      float* x = held[kHolds ? kFirstHeld + round : 0];
      if (!(kAgain && kHolds)) {
#pragma unroll
        for (int head = 0; head < kHeads; ++head) x[kNeighbours + head] = of_head(vectors, head)[kFirst + column];
        load(x, column);
      }
      visit(kFirst + column, x);
    }
  }

  // Calls visit(column, x) with that column of every neighbour's x.
  template <bool kAgain, class Visit>
  __device__ __forceinline__ void for_each_column(Held& held, Visit visit) const {
    const auto node = [&](float* x, int c) { fill(x, [&](int j) { return shared.node[j][c]; }); };
    const auto features = [&](float* x, int c) { fill(x, [&](int j) { return shared.features[j][c]; }); };
    const auto code = [&](float* x, int c) {
      const float frequency = frequencies[c];
      if (fabsf(frequency) * shared.longest_age < kShortAngle)
        fill(x, [&](int j) { return short_time_code(frequency, shared.age[j]); });
      else fill(x, [&](int j) { return time_code(frequency, shared.age[j]); });
    };
    for_part<0, kDim, 0, kAgain>(held, node, visit);
    for_part<kDim, kFeatures, rounds_for(kDim), kAgain>(held, features, visit);
    for_part<kDim + kFeatures, kCode, kRounds - rounds_for(kCode), kAgain>(held, code, visit);
  }

  template <class Value>
  __device__ __forceinline__ static void fill(float* x, Value value) {
#pragma unroll
    for (int j = 0; j < kNeighbours; ++j) x[j] = value(j);
  }

  // Forward and backward have one shape: take dot_j = vectors[head] . x_j, turn the dots into a mix
  // with a lane for each neighbour, and store out[head] = sum of mix_j x_j.
  template <class Mix>
  __device__ __forceinline__ void dot_mix_sum(float* out, Mix mix) const {
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    Held held;
    float dots[kDotGroups][kWarp] = {};
    if constexpr (kHolds) for_each_column<false>(held, [](int, const float*) {});  // so that all loads fly at once
    for_each_column<true>(held, [&](int, const float* x) {
#pragma unroll
      for (int head = 0; head < kHeads; ++head) {
        const float element = x[kNeighbours + head];
#pragma unroll
        for (int j = 0; j < kNeighbours; ++j) {
          const int dot = head * kNeighbours + j;
          dots[dot / kWarp][dot % kWarp] += element * x[j];
        }
      }
    });
#pragma unroll
    for (int group = 0; group < kDotGroups; ++group) shared.dots[warp][group * kWarp + lane] = warp_sums(dots[group]);
    __syncthreads();

    for (int head = warp; head < kHeads; head += kWarps) {
      const bool present = lane < kNeighbours && shared.present[lane];
      float dot = 0.f;
      for (int other = 0; present && other < kWarps; ++other) dot += shared.dots[other][head * kNeighbours + lane];
      const float share = mix(head, lane, present, dot);
      __syncwarp();  // backward's mix has read what this replaces
      if (lane < kNeighbours) shared.mix[head][lane] = share;
    }
    __syncthreads();

    for_each_column<true>(held, [&](int column, const float* x) {
#pragma unroll
      for (int head = 0; head < kHeads; ++head) {
        float sum = 0.f;
#pragma unroll
        for (int j = 0; j < kNeighbours; ++j) sum += shared.mix[head][j] * x[j];
        of_head(out, head)[column] = sum;
      }
    });
  }
};

__device__ __forceinline__ long long weight_index(long long root, int head, int j) {
  return (root * kHeads + head) * kNeighbours + j;
}

__device__ __forceinline__ float dropout_factor(const Shared& shared, int head, int j, float dropout_scale) {
  return (shared.spared[head] >> j & 1) ? dropout_scale : 0.f;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    temporal_attention_forward(float* out, float* weights, const float* queries, const float* nodes,
                               const float* features, const float* frequencies, const int* row, const int* feature,
                               const float* age, const int* dropout_mask, float scale, float dropout_scale) {
  __shared__ Shared shared;
  await_turn();
  const Root root{shared, frequencies, queries};
  root.load(nodes, features, row, feature, age, dropout_mask);
  root.dot_mix_sum(out, [&](int head, int j, bool present, float dot) {
    const float score = __fmul_rn(dot, scale), top = warp_max(present ? score : -3.4e38f);
    const float power = present ? expf(score - top) : 0.f, total = warp_sum(power);
    const float weight = present ? power / total : 0.f;
    if (j < kNeighbours) weights[weight_index(blockIdx.x, head, j)] = weight;
    return weight * dropout_factor(shared, head, j, dropout_scale);
  });
}

// Also leaves, for each weight, the two factors by which x_j entered the output and the score.
extern "C" __global__ void __launch_bounds__(kThreads)
    temporal_attention_backward(float* d_queries, float2* factors, const float* d_out, const float* weights,
                                const float* nodes, const float* features, const float* frequencies, const int* row,
                                const int* feature, const float* age, const int* dropout_mask, float scale,
                                float dropout_scale) {
  __shared__ Shared shared;
  await_turn();
  const Root root{shared, frequencies, d_out};
  // The mix starts as the weights, which are loaded while the indices are.
  for (int at = kThreads - 1 - threadIdx.x; at < kHeads * kNeighbours; at += kThreads)
    shared.mix[at / kNeighbours][at % kNeighbours] = weights[weight_index(blockIdx.x, 0, at)];
  root.load(nodes, features, row, feature, age, dropout_mask);
  root.dot_mix_sum(d_queries, [&](int head, int j, bool present, float dot) {
    const float weight = present ? shared.mix[head][j] : 0.f;
    const float dropout = dropout_factor(shared, head, j, dropout_scale), d_weight = __fmul_rn(dot, dropout);
    const float d_dot = scale * weight * (d_weight - warp_sum(weight * d_weight));
    if (j < kNeighbours) factors[weight_index(blockIdx.x, head, j)] = make_float2(weight * dropout, d_dot);
    return d_dot;
  });
}

// The gradient of the node rows, rebuilt for each slot from its root's vectors and those factors.
extern "C" __global__ void temporal_attention_backward_nodes(
    float* partials, const int* slot_row, const int* order,
    const int* offsets, int rows, int width, const float2* factors,
    const float* d_out, const float* queries, int roots) {
  await_turn();
  sum_tile(partials, slot_row, order, offsets[rows], width, [&](int slot, int column) {
    const int root = slot / kNeighbours;
    float sum = 0.f;
#pragma unroll
    for (int head = 0; head < kHeads; ++head) {
      const float2 factor = factors[weight_index(root, head, slot % kNeighbours)];
      const long long vector = head * (long long)roots + root;
      sum += factor.x * row_of(d_out, vector, kWidth)[column] + factor.y * row_of(queries, vector, kWidth)[column];
    }
    return sum;
  });
}
