// x + dropout(down(dropout(gelu(up(LayerNorm(x)))))) across the tokens of [sequences, tokens, channels].
//
// The layers are so small that a thread takes one channel of one sequence through them all, in its
// registers. Backward does that again, so nothing is stored between the two.
#include "dropout.cuh"
#include "warp_rows.cuh"

constexpr int kTokens = DIM, kHidden = HIDDEN;
// Where each weight lies among them all, and likewise its gradient.
constexpr int kScale = 0, kShift = kScale + kTokens, kUp = kShift + kTokens, kUpBias = kUp + kHidden * kTokens;
constexpr int kDown = kUpBias + kHidden, kDownBias = kDown + kTokens * kHidden, kWeights = kDownBias + kTokens;

struct Mixing {
  const float *inputs, *weights[6];
  Window of_hidden, of_output;
  int columns, channels, columns_a_root;
  float epsilon;
};

__device__ __forceinline__ const float* share_weights(const Mixing& mixing) {
  constexpr int kStarts[] = {kScale, kShift, kUp, kUpBias, kDown, kDownBias, kWeights};
  __shared__ float weights[kWeights];
#pragma unroll
  for (int part = 0; part < 6; ++part)
    for (int i = threadIdx.x; i < kStarts[part + 1] - kStarts[part]; i += kRowThreads)
      weights[kStarts[part] + i] = mixing.weights[part][i];
  __syncthreads();
  return weights;
}

template <int kCount, class Visit>
__device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) visit(i);
}

// One channel of one sequence, as far as the hidden layer's input.
struct Column {
  const Mixing& mixing;
  const float* weights;
  long long first;
  Window::Factors hidden_factors, output_factors;
  float unit[kTokens], inverse_deviation, hidden[kHidden];

  __device__ __forceinline__ Column(const Mixing& mixing, const float* weights, int column)
      : mixing(mixing), weights(weights) {
    const int root = column / mixing.columns_a_root, within = column % mixing.columns_a_root;
    first = column / mixing.channels * (long long)(kTokens * mixing.channels) + column % mixing.channels;
    hidden_factors = mixing.of_hidden.of(root, within * kHidden);
    output_factors = mixing.of_output.of(root, within * kTokens);
    float sum = 0.f, squares = 0.f;
    for_each<kTokens>([&](int t) { sum += unit[t] = __ldg(mixing.inputs + at(t)); });
    for_each<kTokens>([&](int t) { unit[t] -= sum / kTokens, squares += unit[t] * unit[t]; });
    inverse_deviation = rsqrtf(squares / kTokens + mixing.epsilon);
    for_each<kTokens>([&](int t) { unit[t] *= inverse_deviation; });
    for_each<kHidden>([&](int h) { hidden[h] = weights[kUpBias + h]; });
    for_each<kTokens>([&](int t) {
      const float x = normed(t);
      for_each<kHidden>([&](int h) { hidden[h] += weights[kUp + h * kTokens + t] * x; });
    });
  }

  __device__ __forceinline__ long long at(int t) const { return first + t * mixing.channels; }
  __device__ __forceinline__ float normed(int t) const { return unit[t] * weights[kScale + t] + weights[kShift + t]; }
};

extern "C" __global__ void __launch_bounds__(kRowThreads)
    token_mixing_forward(float* __restrict__ out, const __grid_constant__ Mixing mixing) {
  const float* weights = share_weights(mixing);
  const int index = blockIdx.x * kRowThreads + threadIdx.x;
  if (index >= mixing.columns) return;
  const Column column(mixing, weights, index);
  float active[kHidden];
  for_each<kHidden>([&](int h) { active[h] = gelu(column.hidden[h]) * column.hidden_factors[h]; });
  for_each<kTokens>([&](int t) {
    float y = weights[kDownBias + t];
    for_each<kHidden>([&](int h) { y += weights[kDown + t * kHidden + h] * active[h]; });
    out[column.at(t)] = __ldg(mixing.inputs + column.at(t)) + y * column.output_factors[t];
  });
}

// `sums` gets the weights' gradients. A warp's "row" is 32 columns.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    token_mixing_backward(float* sums, float* partials, unsigned* ticket, float* __restrict__ d_inputs,
                          const float* __restrict__ d_out, const __grid_constant__ Mixing mixing) {
  const float* weights = share_weights(mixing);
  Spread<kWeights> mine;
  for_warps_rows((mixing.columns + kWarp - 1) / kWarp, [&](int row) {
    asm volatile("" ::: "memory");  // or every weight is loaded before the loop, and spilled
    const int index = row * kWarp + threadIdx.x % kWarp;
    const bool exists = index < mixing.columns;
    const Column column(mixing, weights, min(index, mixing.columns - 1));
    float d_y[kTokens], d_normed[kTokens], active[kHidden], d_hidden[kHidden] = {}, mean = 0.f, along = 0.f;
    for_each<kTokens>([&](int t) { d_y[t] = d_out[column.at(t)] * column.output_factors[t] * exists; });
    for_each<kTokens>([&](int t) {
      for_each<kHidden>([&](int h) { d_hidden[h] += weights[kDown + t * kHidden + h] * d_y[t]; });
    });
    for_each<kHidden>([&](int h) {
      const float factor = column.hidden_factors[h];
      active[h] = gelu(column.hidden[h]) * factor, d_hidden[h] *= gelu_slope(column.hidden[h]) * factor;
    });
    asm volatile("" ::: "memory");
    for_each<kTokens>([&](int t) {
      d_normed[t] = 0.f;
      for_each<kHidden>([&](int h) { d_normed[t] += weights[kUp + h * kTokens + t] * d_hidden[h]; });
      const float d_unit = d_normed[t] * weights[kScale + t];
      mean += d_unit / kTokens, along += d_unit * column.unit[t] / kTokens;
    });
    for_each<kTokens>([&](int t) {
      const float d_x = d_normed[t] * weights[kScale + t] - mean - column.unit[t] * along;
      if (exists) d_inputs[column.at(t)] = d_out[column.at(t)] + column.inverse_deviation * d_x;
    });

    const auto term = [&](int i) {
      if (i < kShift) return d_normed[i] * column.unit[i];
      if (i < kUp) return d_normed[i - kShift];
      if (i < kUpBias) return d_hidden[(i - kUp) / kTokens] * column.normed((i - kUp) % kTokens);
      if (i < kDown) return d_hidden[i - kUpBias];
      if (i < kDownBias) return d_y[(i - kDown) / kHidden] * active[(i - kDown) % kHidden];
      return i < kWeights ? d_y[i - kDownBias] : 0.f;
    };
    for_each<Spread<kWeights>::kHeld>([&](int group) {
      float terms[kWarp];
      for_each<kWarp>([&](int i) { terms[i] = term(group * kWarp + i); });
      mine.at[group] += warp_sums(terms);
    });
  });
  sum_grid(sums, mine, partials, ticket);
}
