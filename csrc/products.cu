// Several matrix products in one launch, in plain float32.
//
// A layer's backward pass is then one launch. Its products are too small to fill a GPU one at a time,
// and a weight's gradient is a few tiles of great depth. So that depth is split among blocks, of which
// the last to finish sums the parts in a fixed order. A block's warps may split their depth again.
#include "last_block.cuh"
#include "product.cuh"
#include "product_patch.cuh"

// A block's kTile by kTile of one product, over one split of its depth, taken kDepth at a time.
template <int kTile, int kDepth, int kThreads, int kStages>
struct Tile {
  static constexpr int kSide = kTile / kPatch, kGroups = kThreads / kWarp / (kSide * kSide);
  static constexpr int kSumStride = kTile + 4, kSumFloats = kTile * kSumStride;  // of a group, in shared memory
  static constexpr int kSummers = kThreads / kTile;                              // the threads that share a row sum
  static constexpr int kAcross = kTile / 4, kDown = kThreads / kAcross, kFours = kTile / kDown;

  const Product& product;
  float* shared;
  int tile, split, row, column;
  bool sums_rows;
  // The thread's part of the result: four neighbours in each of kFours rows, and one row's sum.
  float4 fours[kFours] = {};
  float row_sum = 0.f;

  __device__ Tile(const Product& product, float* shared) : product(product), shared(shared) {
    const int block = blockIdx.x - product.first_block, across = (product.right.lines + kTile - 1) / kTile;
    tile = block / product.splits, split = block % product.splits;
    row = tile / across * kTile, column = tile % across * kTile;
    sums_rows = product.row_sums && column == 0;
  }

  // Leaves each group of warps' sums in shared memory.
  template <bool kLeftAlong, bool kRightAlong>
  __device__ __forceinline__ void multiply() const {
    using Left = Slab<kTile, kDepth, kLeftAlong>;
    using Right = Slab<kTile, kDepth, kRightAlong>;
    const int begin = split * product.split_depth, depth = min(product.split_depth, product.depth - begin);
    Feed<Left, kThreads> left_feed(product.left, row, begin);
    Feed<Right, kThreads> right_feed(product.right, column, begin);

    Patch<Left, Right> patch;
    constexpr int kRound = kGroups * patch.kStep, kStageFloats = Left::kFloats + Right::kFloats;
    const int warp = threadIdx.x / kWarp, group = warp / (kSide * kSide), own_step = group * patch.kStep;
    const int patch_row = warp / kSide % kSide * kPatch, patch_column = warp % kSide * kPatch;
    const bool needed = row + patch_row < product.left.lines && column + patch_column < product.right.lines;

    float summed = 0.f;
    float* filling = shared;
    // The first turns only start copies.
#pragma unroll 1
    for (int unfilled = depth, undone = depth + (kStages - 1) * kDepth; undone > 0;
         unfilled -= kDepth, undone -= kDepth) {
      if (undone <= depth) {
        wait_for_copy_groups<kStages - 2>();
        __syncthreads();
      }
      if (unfilled > 0) {
        left_feed.fill(Left{filling}, unfilled);
        right_feed.fill(Right{filling + Left::kFloats}, unfilled);
      }
      end_copy_group();
      filling = filling == shared + (kStages - 1) * kStageFloats ? shared : filling + kStageFloats;
      if (undone > depth) continue;

      const Left left{filling};  // the oldest, which is the next to be filled
      const Right right{filling + Left::kFloats};
      if (needed && undone >= kDepth && kDepth >= kRound) {
#pragma unroll
        for (int k = 0; k < kDepth; k += kRound) patch.add(left, right, patch_row, patch_column, k + own_step);
      } else if (needed) {
#pragma unroll 1
        for (int k = own_step; k < min(undone, kDepth); k += kRound) patch.add(left, right, patch_row, patch_column, k);
      }
      if (sums_rows)
#pragma unroll
        for (int k = 0; k < kDepth; k += kSummers) summed += left.at(threadIdx.x % kTile, k + threadIdx.x / kTile);
    }

    __syncthreads();
    float* sums = shared + group * kSumFloats + patch_row * kSumStride + patch_column;
    patch.visit([&](int i, int j, float sum) { sums[i * kSumStride + j] = sum; });
    shared[kGroups * kSumFloats + threadIdx.x] = summed;
    __syncthreads();
  }

  __device__ __forceinline__ void sum_groups() {
    const float* mine = shared + threadIdx.x / kAcross * kSumStride + threadIdx.x % kAcross * 4;
#pragma unroll
    for (int i = 0; i < kFours; ++i)
#pragma unroll
      for (int group = 0; group < kGroups; ++group)
        add(fours[i], *reinterpret_cast<const float4*>(mine + group * kSumFloats + i * kDown * kSumStride));
#pragma unroll
    for (int i = 0; i < kSummers; ++i) row_sum += shared[kGroups * kSumFloats + i * kTile + threadIdx.x % kTile];
  }

  // False unless this block is the tile's last, and so now has the whole sums.
  __device__ __forceinline__ bool sum_splits() {
    constexpr int kPartial = (kTile + 1) * kTile, kAtOnce = 16 / kFours;
    const int splits = product.splits;
    float* const first = row_of(product.partials, tile * splits, kPartial);
    const auto four = [&](int of, int i) {
      return reinterpret_cast<float4*>(first + of * kPartial) + i * kThreads + threadIdx.x;
    };
    const auto of_row = [&](int of) { return first + of * kPartial + kTile * kTile + threadIdx.x % kTile; };
#pragma unroll
    for (int i = 0; i < kFours; ++i) *four(split, i) = fours[i], fours[i] = {};
    if (threadIdx.x < kTile) *of_row(split) = row_sum;
    row_sum = 0.f;
    if (!arrives_last(product.tickets + tile, splits)) return false;

    // Loading past the end repeats the last split: with a branch, each load would wait for the one before.
#pragma unroll 1
    for (int start = 0; start < splits; start += kAtOnce) {
      float4 parts[kAtOnce][kFours];
      float row_parts[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
#pragma unroll
        for (int i = 0; i < kFours; ++i) parts[k][i] = __ldcg(four(min(start + k, splits - 1), i));
        row_parts[k] = __ldcg(of_row(min(start + k, splits - 1)));
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const bool real = start + k < splits;
#pragma unroll
        for (int i = 0; i < kFours; ++i) add(fours[i], real ? parts[k][i] : float4{});
        row_sum += real ? row_parts[k] : 0.f;
      }
    }
    return true;
  }

  __device__ __forceinline__ void store(float4 first_bias) {
    const int first_row = row + threadIdx.x / kAcross, first_column = column + threadIdx.x % kAcross * 4;
    const int rows = product.left.lines - first_row, columns = product.right.lines - first_column;
    const int down = product.out_row_stride, across = product.out_column_stride;
    float* const corner = row_of(row_of(product.out, first_row, down), first_column, across);
    const bool by_fours = columns >= 4 && across == 1 && (size_t(corner) | down * sizeof(float)) % sizeof(float4) == 0;
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      if (i * kDown >= rows) break;
      float* out = row_of(corner, i * kDown, down);
      add(fours[i], product.bias_stride ? load_bias(first_row + i * kDown) : first_bias);
      if (by_fours) {
        *reinterpret_cast<float4*>(out) = fours[i];
        continue;
      }
      const float each[] = {fours[i].x, fours[i].y, fours[i].z, fours[i].w};
#pragma unroll
      for (int j = 0; j < 4; ++j)
        if (j < columns) *row_of(out, j, across) = each[j];
    }
    if (sums_rows && threadIdx.x < min(kTile, product.left.lines - row)) product.row_sums[row + threadIdx.x] = row_sum;
  }

  __device__ __forceinline__ float4 load_bias(int of_row) const {
    const int first = column + threadIdx.x % kAcross * 4;
    return load_some(row_of(product.bias, of_row, product.bias_stride) + first, product.bias ? product.right.lines - first : 0);
  }
};

template <int kTile, int kDepth, int kThreads, int kStages>
__device__ __forceinline__ void run(const Products& products) {
  extern __shared__ float4 shared[];
  const Product& product = products.of[products.of_this_block()];
  Tile<kTile, kDepth, kThreads, kStages> tile(product, reinterpret_cast<float*>(shared));
  const float4 bias = tile.load_bias(0);  // early, to arrive in time
  // The launcher copies a left that lies across the depth if the right lies along it, which no layer needs.
  if (!product.left.along_depth) tile.template multiply<false, false>();
  else if (product.right.along_depth) tile.template multiply<true, true>();
  else tile.template multiply<true, false>();
  tile.sum_groups();
  if (product.splits == 1 || tile.sum_splits()) tile.store(bias);
}

extern "C" __global__ void __launch_bounds__(SMALL_THREADS, 512 / SMALL_THREADS)
    small_products(const __grid_constant__ Products products) {
  run<SMALL_TILE, SMALL_DEPTH, SMALL_THREADS, SMALL_STAGES>(products);
}

extern "C" __global__ void __launch_bounds__(LARGE_THREADS, 512 / LARGE_THREADS)
    large_products(const __grid_constant__ Products products) {
  run<LARGE_TILE, LARGE_DEPTH, LARGE_THREADS, LARGE_STAGES>(products);
}
