// What backward needs of each target, side by side so that an edge gathers it in one load.
#include "attention_sweeps.cuh"

extern "C" __global__ void __launch_bounds__(kThreads) NAMED(row_stats)(const __grid_constant__ Operands op) {
  const Job job(op.rows);
  const long long row = of_head(job.item, job.head);
  const Values d_out = Values::load(op.d_out, row);
  float mean = d_out.dot(Values::load(op.out, row));
  if (sizeof(Element) == 2) mean += d_out.dot(Values::load(op.out_rest, row));
  if (job.real && team_lane() == 0) op.row_stats[row] = make_float2(op.log_sum_exp[row], mean);
}
