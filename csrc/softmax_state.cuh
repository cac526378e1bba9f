// A softmax that is built up a few scores at a time. Whoever holds sums weighted by its powers rescales
// them whenever the top rises.
#pragma once

struct SoftmaxState {
  static constexpr float kLowest = -3.4e38f;  // finite, so that an empty state subtracts to 0 and not NaN
  float top = kLowest, total = 0.f;

  // Makes room for scores up to this one. Returns the factor for what has been summed so far.
  __device__ float raise(float score) {
    const float higher = fmaxf(top, score), factor = __expf(top - higher);
    top = higher;
    total *= factor;
    return factor;
  }

  // Counts a score, or `count` times it, and returns its power.
  __device__ float admit(float score, float count = 1.f) {
    const float power = __expf(score - top);
    total += count * power;
    return power;
  }

  __device__ float inverse() const { return total == 0.f ? 0.f : 1.f / total; }
  __device__ float log_sum_exp() const { return top + logf(total); }
};
