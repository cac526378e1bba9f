// A team for each row and head, with an online softmax. As slow as the longest row.
#include "attention_sweeps.cuh"

extern "C" __global__ void __launch_bounds__(kThreads) NAMED(node)(const __grid_constant__ Operands op) {
  const Job job(op.rows);
  const Pass pass(op, job.item, job.head);
  const int begin = op.offsets[job.item];
  const Sums sums = score_and_sum(pass, begin, job.real ? op.offsets[job.item + 1] : begin);
  if (job.real) pass.store(sums.values, sums.softmax);
}
