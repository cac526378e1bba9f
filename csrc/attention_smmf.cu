// DF-GNN's shared-memory maximisation fusion (Liu et al., 2024). A block owns a tile of rows for one head.
// It shares their edges evenly for scoring, keeps the scores in shared memory, and then sums by row.
#include "attention_sweeps.cuh"

extern "C" __global__ void __launch_bounds__(kThreads)
    NAMED(smmf)(const __grid_constant__ Operands op, const int* edge_row, const int* tile_rows) {
  extern __shared__ float2 terms[];
  const int tile = blockIdx.x / kHeads, head = blockIdx.x % kHeads;
  const int first_row = tile_rows[tile], end_row = tile_rows[tile + 1], origin = op.offsets[first_row];
  score_edges(op, edge_row, head, origin, op.offsets[end_row], terms);
  __syncthreads();
  for (int row = first_row + threadIdx.x / kLanes; __any_sync(kAllLanes, row < end_row); row += kTeams)
    sum_scored(op, row < end_row ? row : 0, head, row < end_row, terms, origin);
}
