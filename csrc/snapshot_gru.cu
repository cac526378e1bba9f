// T-GCN's GRU over all of a step's snapshots, from a state of 0. No node's state depends on another's, so a
// block takes a tile of nodes through every snapshot, and a thread keeps 4 nodes' 4 columns in registers.
//
// Tables are [snapshots, nodes, width]. Gates are in the order update, reset, candidate.
#include "common.cuh"

constexpr int kDim = DIM, kFeatures = FEATURES, kNodes = NODES;
constexpr int kThreads = kDim / 4 * (kNodes / 4);
constexpr int kPitch = kNodes + 4;  // a tile is [columns, nodes], padded to spread a column over the banks

struct alignas(16) Four {
  float at[4];
};
using Patch = Four[4];  // [node][column]

template <class Visit>
__device__ __forceinline__ void for_patch(Visit visit) {
#pragma unroll
  for (int i = 0; i < 16; ++i) visit(i / 4, i % 4);
}

__device__ __forceinline__ int own_column() { return threadIdx.x % (kDim / 4) * 4; }
__device__ __forceinline__ int own_node() { return threadIdx.x / (kDim / 4) * 4; }
__device__ __forceinline__ float sigmoid(float x) { return 1.f / (1.f + expf(-x)); }

// The block's rows of one snapshot. Those past the last node read as 0.
struct Rows {
  long long first;
  int count;

  __device__ Rows(int snapshot, int nodes)
      : first((long long)snapshot * nodes + blockIdx.x * kNodes), count(nodes - blockIdx.x * kNodes) {}

  __device__ void load(Patch& patch, const float* table, int width) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float* row = row_of(table, first + own_node() + i, width);
      patch[i] = own_node() + i < count ? *reinterpret_cast<const Four*>(row + own_column()) : Four{};
    }
  }
  __device__ void store(float* table, int width, const Patch& patch) const {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (own_node() + i < count)
        __stcs(reinterpret_cast<float4*>(row_of(table, first + own_node() + i, width) + own_column()),
               make_float4(patch[i].at[0], patch[i].at[1], patch[i].at[2], patch[i].at[3]));
  }
};

__device__ __forceinline__ void share(float* tile, const Patch& patch) {
#pragma unroll
  for (int j = 0; j < 4; ++j)
    *reinterpret_cast<Four*>(tile + (own_column() + j) * kPitch + own_node()) = {
        {patch[0].at[j], patch[1].at[j], patch[2].at[j], patch[3].at[j]}};
}

// Adds the product of a tile and the weights, [kDepth, kWidth], to a patch for each of kGates gates.
template <int kGates, int kDepth, int kWidth>
__device__ __forceinline__ void add_product(Patch* sums, const float* tile, const float* __restrict__ weights) {
#pragma unroll 4
  for (int k = 0; k < kDepth; ++k) {
    const Four nodes = *reinterpret_cast<const Four*>(tile + k * kPitch + own_node());
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      const Four columns = *reinterpret_cast<const Four*>(weights + k * kWidth + gate * kDim + own_column());
      for_patch([&](int i, int j) { sums[gate][i].at[j] += nodes.at[i] * columns.at[j]; });
    }
  }
}

// `weights` is [kFeatures + kDim, 3 * kDim]. In training it keeps each snapshot's gates and earlier state.
extern "C" __global__ void __launch_bounds__(kThreads, 2)
    snapshot_gru_forward(float* __restrict__ out, float* __restrict__ kept_gates, float* __restrict__ kept_states,
                         const float* __restrict__ inputs, const float* __restrict__ weights,
                         const float* __restrict__ bias, int snapshots, int nodes, int training) {
  __shared__ __align__(16) float of_inputs[kFeatures * kPitch], of_state[kDim * kPitch];
  const float* on_state = weights + kFeatures * 3 * kDim;
  Patch state = {};
  for (int snapshot = 0; snapshot < snapshots; ++snapshot) {
    const Rows rows(snapshot, nodes);
    const float* features = row_of(inputs, rows.first, kFeatures);
#pragma unroll 8
    for (int at = threadIdx.x; at < kNodes * kFeatures; at += kThreads)
      of_inputs[at % kFeatures * kPitch + at / kFeatures] = at / kFeatures < rows.count ? features[at] : 0.f;
    share(of_state, state);
    __syncthreads();

    Patch gates[3], reset_state;
    auto &update = gates[0], &reset = gates[1], &candidate = gates[2];
#pragma unroll
    for (int gate = 0; gate < 3; ++gate)
      for_patch([&](int i, int j) { gates[gate][i].at[j] = bias[gate * kDim + own_column() + j]; });
    add_product<3, kFeatures, 3 * kDim>(gates, of_inputs, weights);
    if (snapshot) add_product<2, kDim, 3 * kDim>(gates, of_state, on_state);
    for_patch([&](int i, int j) {
      update[i].at[j] = sigmoid(update[i].at[j]), reset[i].at[j] = sigmoid(reset[i].at[j]);
      reset_state[i].at[j] = reset[i].at[j] * state[i].at[j];
    });
    __syncthreads();
    share(of_state, reset_state);
    __syncthreads();
    if (snapshot) add_product<1, kDim, 3 * kDim>(&candidate, of_state, on_state + 2 * kDim);
    __syncthreads();

    for_patch([&](int i, int j) { candidate[i].at[j] = tanhf(candidate[i].at[j]); });
    if (training) {
      rows.store(kept_states, kDim, state);
#pragma unroll
      for (int gate = 0; gate < 3; ++gate) rows.store(kept_gates + gate * kDim, 3 * kDim, gates[gate]);
    }
    for_patch([&](int i, int j) {
      state[i].at[j] = candidate[i].at[j] + update[i].at[j] * (state[i].at[j] - candidate[i].at[j]);
    });
  }
  Rows(0, nodes).store(out, kDim, state);
}

// Leaves what the weights' gradients are products of: the gradients of the gates' sums, and the reset states.
// `on_state` is [3 * kDim, kDim].
extern "C" __global__ void __launch_bounds__(kThreads, 2)
    snapshot_gru_backward(float* __restrict__ d_gates, float* __restrict__ reset_states,
                          const float* __restrict__ d_out, const float* __restrict__ kept_gates,
                          const float* __restrict__ kept_states, const float* __restrict__ on_state, int snapshots,
                          int nodes) {
  __shared__ __align__(16) float tile[2 * kDim * kPitch];
  float* second_half = tile + kDim * kPitch;
  Patch d_state;
  Rows(0, nodes).load(d_state, d_out, kDim);
  for (int snapshot = snapshots - 1; snapshot >= 0; --snapshot) {
    const Rows rows(snapshot, nodes);
    Patch state, update, reset, candidate, d_update, d_candidate, d_reset = {};
    rows.load(state, kept_states, kDim);
    rows.load(update, kept_gates, 3 * kDim);
    rows.load(reset, kept_gates + kDim, 3 * kDim);
    rows.load(candidate, kept_gates + 2 * kDim, 3 * kDim);
    for_patch([&](int i, int j) {
      const float d = d_state[i].at[j], u = update[i].at[j], c = candidate[i].at[j];
      d_update[i].at[j] = d * (state[i].at[j] - c) * u * (1.f - u);
      d_candidate[i].at[j] = d * (1.f - u) * (1.f - c * c);
      d_state[i].at[j] = d * u;
    });
    rows.store(d_gates, 3 * kDim, d_update);
    rows.store(d_gates + 2 * kDim, 3 * kDim, d_candidate);
    share(tile, d_update);
    share(second_half, d_candidate);
    __syncthreads();

    if (snapshot) add_product<1, kDim, kDim>(&d_reset, second_half, on_state + 2 * kDim * kDim);
    for_patch([&](int i, int j) {
      const float d = d_reset[i].at[j], r = reset[i].at[j];  // so far, the gradient of the reset state
      d_state[i].at[j] += d * r;
      state[i].at[j] *= r;
      d_reset[i].at[j] = d * state[i].at[j] * (1.f - r);
    });
    rows.store(d_gates + kDim, 3 * kDim, d_reset);
    rows.store(reset_states, kDim, state);
    __syncthreads();
    share(second_half, d_reset);
    __syncthreads();
    if (snapshot) add_product<1, 2 * kDim, kDim>(&d_state, tile, on_state);
    __syncthreads();
  }
}
