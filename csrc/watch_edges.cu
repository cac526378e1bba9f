// Compares the caller's edge_index with the copy that was sorted; see engine/kernels/graph_attention/watch.py.

constexpr int kEdgesAThread = 4;

struct Watch {
  const int* copy;  // [2, edges]
  int* stale;       // on the device, for the attention kernels
  int* report;      // in pinned memory, for the host
  long long row_stride, edge_stride, edges;
  int serial;
};

template <class Index>
__device__ __forceinline__ void compare(const Watch& watch, const Index* edge_index) {
  const long long first = (long long)blockIdx.x * blockDim.x * kEdgesAThread + threadIdx.x;
  bool differs = false;
#pragma unroll
  for (int i = 0; i < kEdgesAThread; ++i) {
    // A thread past the end repeats the last edge, so that no branch holds up the loads.
    const long long edge = min(first + i * blockDim.x, watch.edges - 1);
#pragma unroll
    for (int row = 0; row < 2; ++row)
      differs |= edge_index[row * watch.row_stride + edge * watch.edge_stride] != watch.copy[row * watch.edges + edge];
  }
  if (__syncthreads_or(differs) && threadIdx.x == 0) *watch.stale = 1, *watch.report = watch.serial;
}

extern "C" __global__ void watch_int32(const Watch watch, const int* edge_index) { compare(watch, edge_index); }

extern "C" __global__ void watch_int64(const Watch watch, const long long* edge_index) { compare(watch, edge_index); }
