// The loops from which schedules are made. A team walks kUnroll edges at a time, to keep that many gathers
// in flight. A warp's teams stay in step, since they shuffle together: one that has finished goes on
// reading edge 0, and adds nothing.
#pragma once
#include "attention_passes.cuh"

constexpr int kUnroll = UNROLL, kThreads = THREADS, kTeams = kThreads / kLanes;

// A team's share of a grid over (item, head).
struct Job {
  int item, head;
  bool real;

  __device__ explicit Job(int items) {
    const long long team = (long long)blockIdx.x * kTeams + threadIdx.x / kLanes;
    real = team < (long long)items * kHeads;
    item = real ? team / kHeads : 0;
    head = team % kHeads;
  }
};

struct Sums {
  float values[Pass::kSums] = {};
  SoftmaxState softmax;

  __device__ void raise(float score) {
    const float factor = softmax.raise(score);
#pragma unroll
    for (float& value : values) value *= factor;
  }
};

// Adds the edges from begin to end. weigh(others, first, terms) supplies each round's terms.
template <class Weigh>
__device__ __forceinline__ void sweep(const Pass& pass, Sums& sums, int begin, int end, Weigh weigh) {
  auto other_end = [&](int edge) { return edge < end ? __ldg(pass.op.other + edge) : 0; };
  int next[kUnroll];
#pragma unroll
  for (int i = 0; i < kUnroll; ++i) next[i] = other_end(begin + i);

  for (int first = begin; __any_sync(kAllLanes, first < end); first += kUnroll) {
    Pass::Other others[kUnroll];
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) others[i] = pass.gather(next[i], first + i < end ? first + i : 0);
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) next[i] = other_end(first + kUnroll + i);
    float2 terms[kUnroll];
    weigh(others, first, terms);
#pragma unroll
    for (int i = 0; i < kUnroll; ++i)
      if (first + i < end) pass.add(sums.values, others[i], terms[i]);
  }
}

// Scores, softmax and sum in one walk.
__device__ __forceinline__ Sums score_and_sum(const Pass& pass, int begin, int end) {
  Sums sums;
  sweep(pass, sums, begin, end, [&](const Pass::Other* others, int first, float2* terms) {
    float top = SoftmaxState::kLowest;
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) {
      terms[i] = pass.terms(others[i], first + i, first + i < end);
      if (first + i < end) top = fmaxf(top, terms[i].x);
    }
    if constexpr (Pass::kSoftmax) {
      sums.raise(top);
#pragma unroll
      for (int i = 0; i < kUnroll; ++i)
        if (first + i < end) terms[i].x = sums.softmax.admit(terms[i].x);
    }
  });
  return sums;
}

// The first of two phases: a block's teams share out edges, whatever their rows, and store terms[edge - begin].
__device__ __forceinline__ void score_edges(const Operands& op, const int* edge_row, int head, int begin, int end,
                                            float2* terms) {
  for (int first = begin + threadIdx.x / kLanes * kUnroll; __any_sync(kAllLanes, first < end);
       first += kTeams * kUnroll) {
    float2 scored[kUnroll];
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) {
      const int edge = first + i < end ? first + i : 0;
      const Pass pass(op, __ldg(edge_row + edge), head);
      scored[i] = pass.terms(pass.gather(__ldg(op.other + edge), edge), edge, first + i < end);
    }
#pragma unroll
    for (int i = 0; i < kUnroll; ++i)
      if (first + i < end && team_lane() == 0) terms[first + i - begin] = scored[i];
  }
}

// The second: a team takes a row's softmax with lanes over edges, then its sum with lanes over features.
// `terms` starts at edge `origin`.
__device__ __forceinline__ void sum_scored(const Operands& op, int row, int head, bool real, float2* terms,
                                           int origin) {
  const Pass pass(op, row, head);
  const int begin = real ? op.offsets[row] : 0, end = real ? op.offsets[row + 1] : 0;
  Sums sums;
  if constexpr (Pass::kSoftmax) {
    SoftmaxState& softmax = sums.softmax;
    for (int edge = begin + team_lane(); edge < end; edge += kLanes)
      softmax.top = fmaxf(softmax.top, terms[edge - origin].x);
    softmax.top = team_max(softmax.top);
    for (int edge = begin + team_lane(); edge < end; edge += kLanes)
      terms[edge - origin].x = softmax.admit(terms[edge - origin].x);
    softmax.total = team_sum(softmax.total);
    __syncwarp();
  }
  sweep(pass, sums, begin, end, [&](const Pass::Other*, int first, float2* round) {
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) round[i] = first + i < end ? terms[first + i - origin] : float2{};
  });
  if (real) pass.store(sums.values, sums.softmax);
}
