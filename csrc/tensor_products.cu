// products.cu on tensor cores.
//
// A layer's product is over before a pipeline through shared memory has filled. So each warp loads its operands
// straight into registers, and sums a 32 by 32 patch by itself. The launcher says how a block's four warps
// lie: side by side, where they share their loads in the cache, or as groups that split the depth.
#include "early_launch.cuh"
#include "last_block.cuh"
#include "product.cuh"
#include "tensor_operand.cuh"

constexpr int kPatch = 32, kWarps = 4;
constexpr int kPieces = 8;  // a lane sums four neighbours in each half of four rows

struct Patch {
  const Product& product;
  int groups, group, tile, split;
  int corner_row, corner_column, row, column;  // of the patch, and of the lane's first sum
  float4 pieces[kPieces] = {}, row_sums = {};

  __device__ explicit Patch(const Product& product) : product(product) {
    const int block = blockIdx.x - product.first_block, log_patches = product.log_down + product.log_across;
    const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);  // so that the compiler knows it is uniform
    const int patch = warp & ((1 << log_patches) - 1);
    groups = kWarps >> log_patches, group = warp >> log_patches;
    tile = product.splits > 1 ? unsigned(block) / product.splits : block, split = block - tile * product.splits;
    const unsigned tiles_across = ((product.right.lines - 1) / kPatch >> product.log_across) + 1;
    corner_row = kPatch * ((tile / tiles_across << product.log_down) + (patch >> product.log_across));
    corner_column = kPatch * ((tile % tiles_across << product.log_across) + (patch & ((1 << product.log_across) - 1)));
    row = corner_row + threadIdx.x % kWarp / 4 * 4, column = corner_column + threadIdx.x % 4 * 4;
  }

  // Added, not assigned: or the loop's sums would seem to wait for a load, and so wait for the next step's.
  __device__ __forceinline__ void add_bias() {
    const int columns = product.right.lines - column;
    const auto load = [&](int piece) {
      const float* bias = row_of(product.bias, min(row + piece / 2, product.left.lines - 1), product.bias_stride);
      return load_some(bias + column + piece % 2 * 16, columns - piece % 2 * 16);
    };
    if (product.bias_stride) {
#pragma unroll
      for (int i = 0; i < kPieces; ++i) add(pieces[i], load(i));
    } else {
#pragma unroll
      for (int i = 0; i < kPieces; ++i) add(pieces[i], load(i % 2));
    }
  }

  // A tensor core's sums round towards 0, so they are soon added to ordinary ones.
  template <int kDepth, class Left, class Right>
  __device__ __forceinline__ void multiply_step(const Left& left, const Right& right) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      float sums[4][4] = {};
#pragma unroll
      for (int term = kSplits ? 0 : 2; term < 3; ++term)  // the small ones first
#pragma unroll
        for (int j = 0; j < kDepth / 2; ++j)
          add_product(sums[j % 4], term ? left.first : left.second, term == 1 ? right.second : right.first, i, j % 4, j / 4 * 2);
#pragma unroll
      for (int k = 0; k < 4; ++k) add(pieces[2 * i + k], {sums[0][k], sums[1][k], sums[2][k], sums[3][k]});
    }
  }

  template <bool kLeftAlong, bool kRightAlong>
  __device__ __forceinline__ void multiply() {
    const int four = threadIdx.x % kWarp / 4, begin = (split * groups + group) * product.split_depth;
    if (corner_row >= product.left.lines || corner_column >= product.right.lines || begin > product.depth) return;
    int undone = min(product.split_depth, product.depth - begin);
    Side<kLeftAlong> left(product.left, row, begin);
    // The right's lines are dealt so that four lanes' results are neighbours.
    Side<kRightAlong> right(product.right, corner_column + four / 2 * 4 + four % 2 * 16, begin);
    await_turn();
    left.load(undone), right.load(undone);
    if (product.bias && begin == 0) add_bias();
    const int whole_from = left.aligned && right.aligned ? 2 * kStep : undone + 1;
#pragma unroll 1
    for (; undone > 0; undone -= kStep) {
      if constexpr (!kLeftAlong) left.add_lines(row_sums);
      left.take(), right.take();
      if (undone >= whole_from) left.load_whole(), right.load_whole();
      else if (undone > kStep) left.load(undone - kStep), right.load(undone - kStep);
      else if (undone <= kStep / 2) break;
      multiply_step<kStep>(left, right);
    }
    if (undone > 0) multiply_step<kStep / 2>(left, right);
    if constexpr (!kLeftAlong)
      row_sums = {warp_sum<4>(row_sums.x), warp_sum<4>(row_sums.y), warp_sum<4>(row_sums.z), warp_sum<4>(row_sums.w)};
  }

  // Each group is left a share of the pieces, at the start of `pieces`, and all of them the rows' sums.
  template <int kGroups>
  __device__ __forceinline__ void sum_groups(float4* shared) {
    constexpr int kOwn = kPieces / kGroups, kThreads = kWarps * kWarp;
#pragma unroll
    for (int i = 0; i <= kPieces; ++i) shared[i * kThreads + threadIdx.x] = i < kPieces ? pieces[i] : row_sums;
    __syncthreads();
#pragma unroll
    for (int i = 0; i <= kOwn; ++i) {
      const float4* first = shared + (i < kOwn ? group * kOwn + i : kPieces) * kThreads + threadIdx.x % (kThreads / kGroups);
      float4& total = i < kOwn ? pieces[i] : row_sums;
      total = *first;
#pragma unroll
      for (int other = 1; other < kGroups; ++other) add(total, first[other * (kThreads / kGroups)]);
    }
  }

  // False unless this block is the tile's last, and so now has the whole sums. Only four groups are split.
  __device__ __forceinline__ bool sum_splits() {
    constexpr int kOwn = kPieces / kWarps + 1, kThreads = kWarps * kWarp, kAtOnce = 8;
    const int splits = product.splits;
    float4* const first = row_of(reinterpret_cast<float4*>(product.partials), tile * splits, kOwn * kThreads) + threadIdx.x;
    const auto own = [&](int i) -> float4& { return i + 1 < kOwn ? pieces[i] : row_sums; };
#pragma unroll
    for (int i = 0; i < kOwn; ++i) first[(split * kOwn + i) * kThreads] = own(i), own(i) = {};
    if (!arrives_last(product.tickets + tile, splits)) return false;
#pragma unroll 1
    for (int start = 0; start < splits; start += kAtOnce) {
      float4 parts[kAtOnce][kOwn] = {};
#pragma unroll
      for (int k = 0; k < kAtOnce * kOwn; ++k)
        if (start + k / kOwn < splits) parts[k / kOwn][k % kOwn] = __ldcg(first + (start * kOwn + k) * kThreads);
#pragma unroll
      for (int k = 0; k < kAtOnce * kOwn; ++k) add(own(k % kOwn), parts[k / kOwn][k % kOwn]);
    }
    return true;
  }

  template <int kGroups>
  __device__ __forceinline__ void store() const {
    constexpr int kOwn = kPieces / kGroups;
    const int down = product.out_row_stride, across = product.out_column_stride, first_row = row + group * kOwn / 2;
    const int rows = product.left.lines - first_row, columns = product.right.lines - column;
    float* const corner = row_of(row_of(product.out, first_row, down), column, across);
    const bool whole = product.right.lines % 4 == 0 || corner_column + kPatch <= product.right.lines;
    if (whole && across == 1 && is_aligned(product.out, down)) {
#pragma unroll
      for (int i = 0; i < kOwn; ++i)
        if (i / 2 < rows && i % 2 * 16 < columns) *reinterpret_cast<float4*>(row_of(corner, i / 2, down) + i % 2 * 16) = pieces[i];
    } else {
#pragma unroll
      for (int i = 0; i < kOwn; ++i)
        store_some(row_of(row_of(corner, i / 2, down), i % 2 * 16, across), across, pieces[i], i / 2 < rows ? columns - i % 2 * 16 : 0);
    }
    if (product.row_sums && group == 0 && column == 0) store_some(product.row_sums + row, 1, row_sums, rows);
  }
};

extern "C" __global__ void __launch_bounds__(kWarps * kWarp, BLOCKS_AT_ONCE)
    tensor_products(const __grid_constant__ Products products) {
  extern __shared__ float4 shared[];
  Patch patch(products.of[products.of_this_block()]);
  if (!patch.product.left.along_depth) patch.multiply<false, false>();
  else if (patch.product.right.along_depth) patch.multiply<true, true>();
  else patch.multiply<true, false>();
  await_turn();  // for a warp that had nothing to multiply
  if (patch.groups == 1) return patch.store<1>();
  if (patch.groups == 2) return patch.sum_groups<2>(shared), patch.store<2>();
  patch.sum_groups<4>(shared);
  if (patch.product.splits == 1 || patch.sum_splits()) patch.store<4>();
}
