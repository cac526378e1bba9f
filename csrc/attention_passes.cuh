// Graph attention's three passes, which every schedule runs. A pass is made for one row and head. It says
// what to gather from an edge's other end, which two scalars (`terms`) the edge gives, and how they add
// to the row's sums.
//
// Backward goes by source first, and leaves each score's gradient behind. The pass by target then gathers
// keys alone, so that backward gathers three vectors an edge and not four.
#pragma once
#include "scores.cuh"
#include "softmax_state.cuh"

using Values = Fragment<VALUE_WIDTH>;
constexpr int kHeads = HEADS;

// Mirrored in engine/kernels/graph_attention/launch.py. Vectors are [nodes, heads, width].
struct Operands {
  const Element *q, *k, *v, *d_out;
  const Element* shifts;  // [edges, heads, width], in the caller's order
  Element *out, *out_rest, *d_q, *d_k, *d_v, *d_shifts;
  const float* att;
  float* log_sum_exp;  // [targets, heads]
  float2* row_stats;   // [targets, heads]: that, and d_out . out
  float* d_scores;     // [edges, heads], sorted by target
  const long long* seed;
  const int* stale;            // if given and set, these are no longer the caller's edges; see watch_edges.cu
  const int* twin;             // for the pass by source: each edge's place among those sorted by target
  const int* order;            // for each of those places, the caller's
  const int *offsets, *other;  // this pass's edges, sorted by its rows
  int rows, edges;
  float coefficient;  // the scale of a dot product, or LeakyReLU's slope
  float dropout;
};

__device__ __forceinline__ long long of_head(int node, int head) { return (long long)node * kHeads + head; }

// One product may have made q, k and v side by side, so that a node's lie a few nodes' room from the next one's.
__device__ __forceinline__ Keys query_of(const Operands& op, int node, int head) {
  return Keys::load(op.q, (long long)node * (QUERY_SPACING * kHeads) + head);
}
__device__ __forceinline__ Keys key_of(const Operands& op, int node, int head) {
  return Keys::load(op.k, (long long)node * (KEY_SPACING * kHeads) + head);
}
__device__ __forceinline__ Values value_of(const Operands& op, int node, int head) {
  return Values::load(op.v, (long long)node * (VALUE_SPACING * kHeads) + head);
}

// SplitMix64, keyed by the edge's place among those sorted by target.
__device__ __forceinline__ float dropout_factor(const Operands& op, int edge, int head) {
  if (!DROPOUT) return 1.f;
  unsigned long long bits = __ldg(op.seed) + (of_head(edge, head) + 1) * 0x9E3779B97F4A7C15ull;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
  return float(unsigned(bits >> 40)) < op.dropout * 0x1p24f ? 0.f : 1.f / (1.f - op.dropout);
}

// What an edge's own features add to its source's key, and under a dot product to its value as well.
struct Shift {
  static constexpr bool kOfKeys = SHIFTS, kOfValues = SHIFTS && SCORE == 0;
  Keys vector;
  long long row;

  template <bool kAdds, class Vector>
  struct Added {
    const Vector& own;
    const Keys& shift;
    __device__ float operator[](int i) const { return kAdds ? own[i] + shift[i] : own[i]; }
  };

  // `edge` is a place among those sorted by target.
  __device__ static Shift load(const Operands& op, int edge, int head) {
    if (!SHIFTS) return {};
    const long long row = of_head(__ldg(op.order + edge), head);
    return {Keys::load(op.shifts, row), row};
  }
  __device__ Added<kOfKeys, Keys> key(const Keys& k) const { return {k, vector}; }
  __device__ Added<kOfValues, Values> value(const Values& v) const { return {v, vector}; }
};

struct Row {
  const Operands& op;
  int node, head;
  long long row;
  Score score;

  __device__ Row(const Operands& op, int node, int head)
      : op(op), node(node), head(head), row(of_head(node, head)), score(op.coefficient, op.att, head) {}
};

// Terms: the score, which the schedule turns into a softmax power; and the dropout factor.
struct Forward : Row {
  static constexpr bool kSoftmax = true;
  static constexpr int kSums = Values::kSize;
  struct Other { Keys k; Values v; Shift shift; };
  Keys q = query_of(op, node, head);
  using Row::Row;

  __device__ Other gather(int source, int edge) const {
    return {key_of(op, source, head), value_of(op, source, head), Shift::load(op, edge, head)};
  }
  __device__ float2 terms(const Other& other, int edge, bool) const {
    return make_float2(score(q, other.shift.key(other.k)), dropout_factor(op, edge, head));
  }
  __device__ void add(float* sums, const Other& other, float2 terms) const {
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] += terms.x * terms.y * other.shift.value(other.v)[i];
  }
  __device__ void store(const float* sums, const SoftmaxState& softmax) const {
    const float zero_or_nan = __int_as_float(op.stale && __ldg(op.stale) ? 0x7fffffff : 0);
    const float inverse = softmax.inverse() + zero_or_nan;
    Values::store(op.out, row, [&](int i) { return sums[i] * inverse; });
    // Backward subtracts nearly equal numbers made from the output, so it also needs what rounding lost.
    if (sizeof(Element) == 2 && op.out_rest)
      Values::store(op.out_rest, row, [&](int i) { return sums[i] * inverse - widen(narrow(sums[i] * inverse), 0); });
    if (team_lane() == 0) op.log_sum_exp[row] = softmax.log_sum_exp() + zero_or_nan;
  }
};

// Terms: the weight after dropout, and the score's gradient. Sums: d_v, then d_k.
struct BackwardBySource : Row {
  static constexpr bool kSoftmax = false;
  static constexpr int kSums = Values::kSize + Keys::kSize;
  struct Other { Keys q; Values d_out; float2 stats; int twin; Shift shift; };
  Keys k = key_of(op, node, head);
  Values v = value_of(op, node, head);
  using Row::Row;

  __device__ Other gather(int target, int edge) const {
    const long long at = of_head(target, head);
    const int twin = __ldg(op.twin + edge);
    return {query_of(op, target, head), Values::load(op.d_out, at), __ldg(op.row_stats + at), twin,
            Shift::load(op, twin, head)};
  }
  __device__ float2 terms(const Other& other, int, bool real) const {
    const auto key = other.shift.key(k);
    const float weight = __expf(score(other.q, key) - other.stats.x), dropout = dropout_factor(op, other.twin, head);
    const float d_score = score.chain * weight * (dropout * other.d_out.dot(other.shift.value(v)) - other.stats.y);
    if (real && team_lane() == 0) op.d_scores[of_head(other.twin, head)] = d_score;
    if (SHIFTS && real)
      Keys::store(op.d_shifts, other.shift.row, [&](int i) {
        const float as_key = d_score * score.by_key(other.q[i], key[i]);
        return Shift::kOfValues ? as_key + weight * dropout * other.d_out[i] : as_key;
      });
    return make_float2(weight * dropout, d_score);
  }
  __device__ void add(float* sums, const Other& other, float2 terms) const {
#pragma unroll
    for (int i = 0; i < Values::kSize; ++i) sums[i] += terms.x * other.d_out[i];
#pragma unroll
    for (int i = 0; i < Keys::kSize; ++i)
      sums[Values::kSize + i] += terms.y * score.by_key(other.q[i], other.shift.key(k)[i]);
  }
  __device__ void store(const float* sums, const SoftmaxState&) const {
    Values::store(op.d_v, row, [&](int i) { return sums[i]; });
    Keys::store(op.d_k, row, [&](int i) { return sums[Values::kSize + i]; });
  }
};

struct BackwardByTarget : Row {
  static constexpr bool kSoftmax = false;
  static constexpr int kSums = Keys::kSize;
  struct Other { Keys k; float d_score; Shift shift; };
  Keys q = query_of(op, node, head);
  using Row::Row;

  __device__ Other gather(int source, int edge) const {
    return {key_of(op, source, head), __ldg(op.d_scores + of_head(edge, head)), Shift::load(op, edge, head)};
  }
  __device__ float2 terms(const Other& other, int, bool) const { return make_float2(0.f, other.d_score); }
  __device__ void add(float* sums, const Other& other, float2 terms) const {
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] += terms.y * score.by_query(q[i], other.shift.key(other.k)[i]);
  }
  __device__ void store(const float* sums, const SoftmaxState&) const {
    Keys::store(op.d_q, row, [&](int i) { return sums[i]; });
  }
};

// A schedule's file is built once for each pass, and its kernels are named after both.
#if PASS == 0
using Pass = Forward;
#define NAMED(kernel) kernel##_forward
#elif PASS == 1
using Pass = BackwardBySource;
#define NAMED(kernel) kernel##_backward_by_source
#else
using Pass = BackwardByTarget;
#define NAMED(kernel) kernel##_backward_by_target
#endif
