// Adam (Kingma and Ba, 2015) over many weights in one launch, a thread an element.
#include "early_launch.cuh"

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
  const bool exists = at < weight.size;
  await_turn();
  const float step = threadIdx.x ? 0.f : *weight.steps + 1.f;
  const float gradient = exists ? weight.gradient[at] : 0.f, value = exists ? weight.value[at] : 0.f;
  float mean = exists ? weight.mean[at] : 0.f, square = exists ? weight.square[at] : 0.f;

  __shared__ float mean_share, square_share;  // the corrections for starting from zero
  if (threadIdx.x == 0) {
    mean_share = -expm1f(step * log1pf(-mean_rate)), square_share = -expm1f(step * log1pf(-square_rate));
  }
  __syncthreads();
  if (exists) {
    weight.mean[at] = mean += mean_rate * (gradient - mean);
    weight.square[at] = square += square_rate * (gradient * gradient - square);
    weight.value[at] = value - learning_rate / mean_share * mean / (sqrtf(square / square_share) + epsilon);
  }
  // The block that is the last to have read its step count advances them all. The ticket ends at 0 again.
  const bool last = __syncthreads_or(threadIdx.x == 0 && atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1);
  if (last && threadIdx.x < weights.count) *weights.of[threadIdx.x].steps += 1.f;
}
