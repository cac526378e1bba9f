// Long rows are cut into pieces, a team each, whose states are then merged in a fixed order.
#include "attention_sweeps.cuh"

// A piece's state is its sums, then the softmax's top and total, each with a value for every lane.
constexpr int kState = Pass::kSums + 2;

__device__ __forceinline__ float* state_of(float* states, int slot, int head) {
  return row_of(states, of_head(slot, head), kState * kLanes) + team_lane();
}

// A piece is (row, first edge, end, its state's slot); one that is a whole row has no slot.
extern "C" __global__ void __launch_bounds__(kThreads)
    NAMED(split)(const __grid_constant__ Operands op, const int4* pieces, int count, float* states) {
  const Job job(count);
  const int4 piece = __ldg(pieces + job.item);
  const Pass pass(op, piece.x, job.head);
  const Sums sums = score_and_sum(pass, piece.y, job.real ? piece.z : piece.y);
  if (!job.real) return;
  if (piece.w < 0) return pass.store(sums.values, sums.softmax);
  float* state = state_of(states, piece.w, job.head);
#pragma unroll
  for (int i = 0; i < Pass::kSums; ++i) state[i * kLanes] = sums.values[i];
  state[Pass::kSums * kLanes] = sums.softmax.top;
  state[(Pass::kSums + 1) * kLanes] = sums.softmax.total;
}

// A cut row is (row, first slot, end); one with no slots is padding.
extern "C" __global__ void __launch_bounds__(kThreads)
    NAMED(split_merge)(const __grid_constant__ Operands op, const int3* cut_rows, int count, float* states) {
  const Job job(count);
  if (!job.real) return;
  const int3 cut = cut_rows[job.item];
  if (cut.y == cut.z) return;
  Sums sums;
#pragma unroll(kState <= 12 ? 8 : kState <= 24 ? 4 : 1)
  for (int slot = cut.y; slot < cut.z; ++slot) {
    const float* state = state_of(states, slot, job.head);
    float power = 1.f;
    if constexpr (Pass::kSoftmax) {
      const float top = __ldg(state + Pass::kSums * kLanes);
      sums.raise(top);
      power = sums.softmax.admit(top, __ldg(state + (Pass::kSums + 1) * kLanes));
    }
#pragma unroll
    for (int i = 0; i < Pass::kSums; ++i) sums.values[i] += power * __ldg(state + i * kLanes);
  }
  Pass(op, cut.x, job.head).store(sums.values, sums.softmax);
}
