// Adam (Kingma and Ba, 2015) over many weights in one launch, a thread an element.
#include "last_block.cuh"

constexpr int kMostWeights = MOST_WEIGHTS;

struct Weight {
  float *value, *mean, *square, *steps;
  const float* gradient;
  long long size;
  int first_block;
};

struct Weights {
  Weight of[kMostWeights];
  int count;
};

// The rates are 1 - beta, which float32 holds more exactly than beta.
extern "C" __global__ void adam(const __grid_constant__ Weights weights, unsigned* ticket, float learning_rate,
                                float mean_rate, float square_rate, float epsilon) {
  int which = 0;
  while (which + 1 < weights.count && weights.of[which + 1].first_block <= blockIdx.x) ++which;
  const Weight& weight = weights.of[which];
  const long long at = (blockIdx.x - weight.first_block) * (long long)blockDim.x + threadIdx.x;
  if (at < weight.size) {
    const float gradient = weight.gradient[at], step = *weight.steps + 1.f;
    const float mean = weight.mean[at] + mean_rate * (gradient - weight.mean[at]);
    const float square = weight.square[at] + square_rate * (gradient * gradient - weight.square[at]);
    const float mean_share = -expm1f(step * log1pf(-mean_rate)), square_share = -expm1f(step * log1pf(-square_rate));
    weight.value[at] -= learning_rate / mean_share * mean / (sqrtf(square / square_share) + epsilon);
    weight.mean[at] = mean;
    weight.square[at] = square;
  }
  if (arrives_last(ticket, gridDim.x) && threadIdx.x < weights.count) *weights.of[threadIdx.x].steps += 1.f;
}
