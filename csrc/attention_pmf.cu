// DF-GNN's parallelism maximisation fusion (Liu et al., 2024). One kernel scores with the whole grid over
// edges, into terms[head, edge]; another does the softmax and the sum, by row.
#include "attention_sweeps.cuh"

extern "C" __global__ void __launch_bounds__(kThreads)
    NAMED(pmf_score)(const __grid_constant__ Operands op, const int* edge_row, int edges_a_block, float2* terms) {
  const int head = blockIdx.x % kHeads, begin = blockIdx.x / kHeads * edges_a_block;
  const int end = begin + min(edges_a_block, op.edges - begin);
  score_edges(op, edge_row, head, begin, end, row_of(terms, head, op.edges) + begin);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    NAMED(pmf_sum)(const __grid_constant__ Operands op, float2* terms) {
  const Job job(op.rows);
  sum_scored(op, job.item, job.head, job.real, row_of(terms, job.head, op.edges), 0);
}
