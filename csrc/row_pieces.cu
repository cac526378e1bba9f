// Cuts rows into the pieces of attention_split.cu, with a thread for each row and no help from the host.
#include "census.cuh"

extern "C" __global__ void take_census(Census* census, const int* offsets, int rows) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  count_degree(census, row < rows ? offsets[row + 1] - offsets[row] : 0);
  if (row == 0) census->edges = offsets[rows];
}

// How many have been given a place. It starts at 0.
struct Placed {
  int slots, cut_rows;
  int whole_rows[kPowers];
};

// Long pieces go first, so that none is left running alone, and beside their like, since a warp's teams keep
// step. A block's rows stay together, which keeps neighbours' reads in cache. Their order changes no sum.
// Any room that is left gets empty pieces, which leave their state in `spare_slot`, and cut rows with no slots.
extern "C" __global__ void cut_rows(int4* pieces, int3* cuts, Placed* placed, const Census* census, const int* offsets,
                                    int rows, int power, int piece_room, int cut_room, int spare_slot) {
  __shared__ int in_block[kPowers], block_start[kPowers];
  const int own = threadIdx.x, row = blockIdx.x * blockDim.x + own;
  const int slots = census->pieces[power], cut_count = census->longer[power];
  if (row >= slots + rows - cut_count && row < piece_room) pieces[row] = make_int4(0, 0, 0, spare_slot);
  if (row >= cut_count && row < cut_room) cuts[row] = make_int3(0, 0, 0);

  if (own < kPowers) in_block[own] = 0;
  __syncthreads();
  const int begin = row < rows ? offsets[row] : 0, degree = row < rows ? offsets[row + 1] - begin : 0;
  const int fitting_power = 32 - __clz(max(degree - 1, 0));
  const bool whole = row < rows && fitting_power <= power;
  const int rank = whole ? atomicAdd(in_block + fitting_power, 1) : 0;
  __syncthreads();
  if (own < kPowers && in_block[own])
    block_start[own] = slots + census->longer[own] - cut_count + atomicAdd(placed->whole_rows + own, in_block[own]);
  __syncthreads();
  if (whole) pieces[block_start[fitting_power] + rank] = make_int4(row, begin, begin + degree, -1);
  if (fitting_power <= power) return;

  const int count = ((degree - 1) >> power) + 1, first = atomicAdd(&placed->slots, count);
  cuts[atomicAdd(&placed->cut_rows, 1)] = make_int3(row, first, first + count);
  auto bound = [&](int piece) { return begin + int((long long)degree * piece / count); };
  for (int piece = 0; piece < count; ++piece)
    pieces[first + piece] = make_int4(row, bound(piece), bound(piece + 1), first + piece);
}
