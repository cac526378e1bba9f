// logit = weight . ReLU(source + candidate) + bias, a warp an event, and the logits' cross-entropy.
// sources is [events, kDim]. candidates is [SIDES, events, kDim] and logits [SIDES, events], true links
// first. Null sources stand for zeros.
#include "early_launch.cuh"
#include "warp_rows.cuh"

constexpr int kDim = DIM;
using Row = Spread<kDim>;

__device__ __forceinline__ Row hidden_of(const Row& source, const float* candidates, long long link) {
  const Row candidate = Row::load(row_of(candidates, link, kDim));
  return Row::of([&](int i) { return relu(source.at[i] + candidate.at[i]); });
}

extern "C" __global__ void __launch_bounds__(kRowThreads)
    link_logits_forward(float* logits, const float* sources,
                        const float* candidates, const float* weight,
                        const float* bias, int events) {
  await_turn();
  const Row scale = Row::load(weight);
  for_warps_rows(events, [&](int event) {
    const Row source = sources ? Row::load(row_of(sources, event, kDim)) : Row{};
#pragma unroll
    for (int side = 0; side < SIDES; ++side) {
      const Row hidden = hidden_of(source, candidates, side * events + event);
      const float logit = Row::of([&](int i) { return hidden.at[i] * scale.at[i]; }).sum() + *bias;
      if (threadIdx.x % kWarp == 0) logits[side * events + event] = logit;
    }
  });
}

// `sums` gets the weight's gradient, padded to whole warps, and then the bias's.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    link_logits_backward(float* sums, float* partials, unsigned* ticket, float* d_sources,
                         float* d_candidates, const float* d_logits,
                         const float* sources, const float* candidates,
                         const float* weight, int events) {
  await_turn();
  const Row scale = Row::load(weight);
  Spread<Row::kHeld * kWarp + 1> mine;
  for_warps_rows(events, [&](int event) {
    const Row source = sources ? Row::load(row_of(sources, event, kDim)) : Row{};
    Row d_source;
#pragma unroll
    for (int side = 0; side < SIDES; ++side) {
      const int link = side * events + event;
      const Row hidden = hidden_of(source, candidates, link);
      const float d = d_logits[link];
      const Row d_hidden = Row::of([&](int i) { return hidden.at[i] <= 0.f ? 0.f : d * scale.at[i]; });
      d_hidden.store(row_of(d_candidates, link, kDim));
#pragma unroll
      for (int i = 0; i < Row::kHeld; ++i) {
        d_source.at[i] += d_hidden.at[i];
        mine.at[i] += d * hidden.at[i];
      }
      mine.at[Row::kHeld] += d;
    }
    if (sources) d_source.store(row_of(d_sources, event, kDim));
  });
  sum_grid(sums, mine, partials, ticket);
}

// Also leaves the loss's slope along each logit. A warp's row is 32 links.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    link_loss(float* loss, float* partials, unsigned* ticket, float* slopes,
              const float* logits, const float* weights, int events) {
  await_turn();
  float total = 0.f;
  for_warps_rows((2 * events + kWarp - 1) / kWarp, [&](int row) {
    const int link = row * kWarp + threadIdx.x % kWarp;
    if (link >= 2 * events) return;
    const float sign = link < events ? -1.f : 1.f, wrong = sign * logits[link], weight = weights[link % events];
    total += weight * (relu(wrong) + log1pf(expf(-fabsf(wrong))));
    slopes[link] = sign * weight / (1.f + expf(-wrong));
  });
  Spread<1> mine;
  mine.at[0] = warp_sum(total);
  sum_grid(loss, mine, partials, ticket);
}

// The first candidate's cross-entropy among the last `negatives`, and its slopes. A warp takes an event.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    ranking_loss(float* loss, float* partials, unsigned* ticket, float* slopes,
                 const float* logits, const float* present, const float* offsets,
                 const float* weights, int events, int candidates, int negatives) {
  await_turn();
  const int lane = threadIdx.x % kWarp, unranked = candidates - negatives - 1;
  Spread<1> mine;
  for_warps_rows(events, [&](int event) {
    const int link = (lane ? lane + unranked : 0) * events + event;
    const bool counts = lane == 0 || (lane <= negatives && present[link] > 0.f);
    const float logit = counts ? logits[link] + (lane ? offsets[lane - 1] : 0.f) : -3.4e38f;
    const float top = warp_max(logit), power = counts ? expf(logit - top) : 0.f, total = warp_sum(power);
    if (lane <= negatives) slopes[link] = weights[event] * (power / total - (lane == 0));
    for (int other = 1 + lane; other <= unranked; other += kWarp) slopes[other * events + event] = 0.f;
    mine.at[0] += weights[event] * (logf(total) + top - __shfl_sync(kAllLanes, logit, 0));
  });
  sum_grid(loss, mine, partials, ticket);
}
