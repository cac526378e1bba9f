// What comes before and after torch's sort of a graph's edges; see engine/kernels/graph_attention/sorting.py.
#include "census.cuh"
#include "common.cuh"

constexpr int kNoNode = 0x7fffffff;

// `ends` is [2, edges + loops]: the caller's edges as int32, and then the new self-loops.
template <class Index>
__device__ __forceinline__ void read_ends(int* ends, int* out_of_range, const Index* edge_index, int edges, int loops,
                                          int sources, int targets) {
  const long long edge = blockIdx.x * blockDim.x + threadIdx.x, all = edges + loops;
  if (edge >= all) return;
  Index source = edge - edges, target = source;
  if (edge < edges) {
    source = edge_index[edge], target = edge_index[edges + edge];
    if (source < 0 || source >= sources || target < 0 || target >= targets) *out_of_range = 1;
    if (loops && source == target) source = target = kNoNode;
  }
  ends[edge] = source, ends[all + edge] = target;
}

extern "C" __global__ void read_int32(int* ends, int* out_of_range, const int* edge_index, int edges, int loops,
                                      int sources, int targets) {
  read_ends(ends, out_of_range, edge_index, edges, loops, sources, targets);
}

extern "C" __global__ void read_int64(int* ends, int* out_of_range, const long long* edge_index, int edges, int loops,
                                      int sources, int targets) {
  read_ends(ends, out_of_range, edge_index, edges, loops, sources, targets);
}

// A thread takes the edge and the row of its own number. `places` says where each sorted edge came from.
extern "C" __global__ void index_rows(int* other, int* order, int* offsets, Census* census, const int* sorted,
                                      const long long* places, const int* others, int edges, int rows) {
  const int first = blockIdx.x * blockDim.x, own = first + threadIdx.x;
  if (own < edges) order[own] = places[own], other[own] = others[places[own]];
  if (first > rows) return;
  int degree = 0;
  if (own <= rows) {
    const int begin = offsets[own] = count_below(sorted, edges, own);
    if (own < rows) degree = count_below(sorted, edges, own + 1) - begin;
    else census->edges = begin;
  }
  count_degree(census, degree);
}
