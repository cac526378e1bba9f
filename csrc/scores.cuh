// How an edge is scored from its target's query and its source's key. AGNN's cosine is the dot product
// of vectors that were normalised beforehand.
//
// by_query(q, k) is the score's derivative in one element of the query, and by_key in one of the key,
// both less a factor: `chain`, which backward applies once an edge, or GATv2's att, which the host does.
#pragma once
#include "fragment.cuh"

using Keys = Fragment<KEY_WIDTH>;

struct DotScore {
  float chain;

  __device__ DotScore(float scale, const float*, int) : chain(scale) {}
  template <class Key>
  __device__ float operator()(const Keys& q, const Key& k) const { return __fmul_rn(chain, q.dot(k)); }
  __device__ float by_query(float, float k) const { return k; }
  __device__ float by_key(float q, float) const { return q; }
};

// att . LeakyReLU(q + k). GAT is the case of width 1 with no att.
template <bool kHasAtt>
struct AdditiveScore {
  static constexpr float chain = 1.f;
  float slope, att[Keys::kSize];

  __device__ AdditiveScore(float slope, const float* weights, int head) : slope(slope) {
#pragma unroll
    for (int i = 0; i < Keys::kSize; ++i)
      att[i] = !kHasAtt ? 1.f : Keys::holds(i) ? __ldg(row_of(weights, head, KEY_WIDTH) + Keys::column(i)) : 0.f;
  }

  template <class Key>
  __device__ float operator()(const Keys& q, const Key& k) const {
    float share = 0.f;
#pragma unroll
    for (int i = 0; i < Keys::kSize; ++i) share = fmaf(att[i], (q[i] + k[i]) * by_query(q[i], k[i]), share);
    return Keys::total(share);
  }
  __device__ float by_query(float q, float k) const { return q + k > 0.f ? 1.f : slope; }
  __device__ float by_key(float q, float k) const { return by_query(q, k); }
};

#if SCORE == 0
using Score = DotScore;
#else
using Score = AdditiveScore<SCORE == 2>;
#endif
