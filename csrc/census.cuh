// Counts a graph's degrees, from which the host chooses a schedule and makes room for its pieces.
#pragma once

constexpr int kPowers = 32;

// Mirrored in engine/kernels/graph_attention/pieces.py. Pieces are 2^power edges long at most.
struct Census {
  int edges, max_degree;
  int longer[kPowers];  // the rows with more edges than that
  int pieces[kPowers];  // and the pieces that they make
};

// Every thread of a block calls it, with its row's degree or with 0. The census starts at 0.
__device__ __forceinline__ void count_degree(Census* census, int degree) {
  __shared__ Census block;
  const int own = threadIdx.x;
  if (own < kPowers) block.longer[own] = block.pieces[own] = 0;
  if (own == 0) block.max_degree = 0;
  __syncthreads();
  atomicMax(&block.max_degree, degree);
  for (int power = 0; (degree - 1) >> power > 0; ++power) {
    atomicAdd(block.longer + power, 1);
    atomicAdd(block.pieces + power, ((degree - 1) >> power) + 1);
  }
  __syncthreads();
  if (own < kPowers && block.longer[own]) {
    atomicAdd(census->longer + own, block.longer[own]);
    atomicAdd(census->pieces + own, block.pieces[own]);
  }
  if (own == 0) atomicMax(&census->max_degree, block.max_degree);
}
