// Several matrix products in one launch: out = left x right + bias, with the left's row sums if asked.
//
// A layer's backward pass is then one launch. Its products are too small to fill a GPU one at a time,
// and a weight's gradient is a few tiles of great depth. So that depth is split among blocks, of which
// the last to finish sums the parts in a fixed order. A block's warps may split their depth again.
#include "last_block.cuh"
#include "product_operand.cuh"
#include "product_patch.cuh"

constexpr int kMostProducts = MOST_PRODUCTS, kThreads = THREADS, kWarps = kThreads / kWarp, kStages = STAGES;

struct Product {
  Operand left, right;
  float *out, *row_sums, *partials;
  const float* bias;
  unsigned* tickets;  // one a tile
  int out_row_stride, out_column_stride;
  int depth, splits, split_depth, first_block;
};

struct Products {
  Product of[kMostProducts];
  int count;
};

// A block's kTile by kTile of one product, over one split of its depth, taken kDepth at a time.
template <int kTile, int kDepth>
struct Tile {
  static constexpr int kSide = kTile / kPatch, kGroups = kWarps / (kSide * kSide), kSummers = kThreads / kTile;
  // A group's sums in shared memory, and a split's in `partials`, end with a row of row sums.
  static constexpr int kSumStride = kTile + 4, kSumFloats = (kTile + 1) * kSumStride, kPartial = (kTile + 1) * kTile;

  const Product& product;
  float* shared;
  int tile, split, row, column;

  __device__ Tile(const Product& product, float* shared) : product(product), shared(shared) {
    const int block = blockIdx.x - product.first_block, across = (product.right.lines + kTile - 1) / kTile;
    tile = block / product.splits, split = block % product.splits;
    row = tile / across * kTile, column = tile % across * kTile;
  }

  __device__ bool sums_rows() const { return product.row_sums && column == 0; }

  // Leaves each group of warps' sums in shared memory.
  template <bool kLeftAlong, bool kRightAlong>
  __device__ __forceinline__ void multiply() const {
    using Left = Slab<kTile, kDepth, kLeftAlong>;
    using Right = Slab<kTile, kDepth, kRightAlong>;
    Patch<Left, Right> patch;
    const int begin = split * product.split_depth, end = min(begin + product.split_depth, product.depth);
    const int warp = threadIdx.x / kWarp, group = warp / (kSide * kSide);
    const int patch_row = warp / kSide % kSide * kPatch, patch_column = warp % kSide * kPatch;
    const bool needed = row + patch_row < product.left.lines && column + patch_column < product.right.lines;
    const auto stage = [&](int turn) { return shared + turn % kStages * (Left::kFloats + Right::kFloats); };

    float row_sum = 0.f;
#pragma unroll 1
    for (int turn = 1 - kStages; begin + turn * kDepth < end; ++turn) {
      if (turn >= 0) {
        wait_for_copy_groups<kStages - 2>();
        __syncthreads();
      }
      if (const int next = turn + kStages - 1, depth = begin + next * kDepth; depth < end) {
        Left{stage(next)}.template fill<kThreads>(product.left, row, depth, end);
        Right{stage(next) + Left::kFloats}.template fill<kThreads>(product.right, column, depth, end);
      }
      end_copy_group();
      if (turn < 0) continue;

      const Left left{stage(turn)};
      const Right right{stage(turn) + Left::kFloats};
      const int left_to_do = needed ? end - begin - turn * kDepth : 0;
#pragma unroll
      for (int first = 0; first < kDepth; first += kGroups * patch.kStep)
        if (const int depth = first + group * patch.kStep; depth < min(kDepth, left_to_do))
          patch.add(left, right, patch_row, patch_column, depth);
      if (sums_rows())
#pragma unroll
        for (int depth = 0; depth < kDepth; depth += kSummers)
          row_sum += left.at(threadIdx.x % kTile, depth + threadIdx.x / kTile);
    }

    __syncthreads();
    float* sums = shared + group * kSumFloats + patch_row * kSumStride + patch_column;
    patch.visit([&](int i, int j, float sum) { sums[i * kSumStride + j] = sum; });
    shared[kGroups * kSumFloats + threadIdx.x] = row_sum;
    __syncthreads();
  }

  // Four neighbouring sums of the block. Row kTile holds the row sums.
  __device__ __forceinline__ float4 own_sums(int i, int j) const {
    float4 total = {};
    if (i < kTile)
#pragma unroll
      for (int group = 0; group < kGroups; ++group) add(total, shared + group * kSumFloats + i * kSumStride + j);
    else
      for (int summer = 0; summer < kSummers; ++summer) add(total, shared + kGroups * kSumFloats + summer * kTile + j);
    return total;
  }

  __device__ __forceinline__ static void add(float4& total, const float* four) {
    add(total, *reinterpret_cast<const float4*>(four));
  }

  __device__ __forceinline__ static void add(float4& total, float4 part) {
    total.x += part.x, total.y += part.y, total.z += part.z, total.w += part.w;
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_four(Visit visit) const {
    for (int at = 4 * threadIdx.x; at < (kTile + sums_rows()) * kTile; at += 4 * kThreads) {
      const int i = at / kTile, j = at % kTile;
      if (i == kTile || (row + i < product.left.lines && column + j < product.right.lines)) visit(i, j);
    }
  }

  __device__ __forceinline__ void store(int i, int j, float4 sums) const {
    float four[] = {sums.x, sums.y, sums.z, sums.w};
    const bool of_rows = i == kTile;
    const int count = of_rows ? product.left.lines - row - j : product.right.lines - column - j;
    const int stride = of_rows ? 1 : product.out_column_stride;
    float* out = of_rows ? product.row_sums + row + j
                         : row_of(row_of(product.out, row + i, product.out_row_stride), column + j, stride);
#pragma unroll
    for (int k = 0; k < 4; ++k)
      if (product.bias && !of_rows && k < count) four[k] += product.bias[column + j + k];
    if (count >= 4 && stride == 1 && size_t(out) % sizeof(float4) == 0)
      *reinterpret_cast<float4*>(out) = make_float4(four[0], four[1], four[2], four[3]);
    else
#pragma unroll
      for (int k = 0; k < 4; ++k)
        if (k < count) *row_of(out, k, stride) = four[k];
  }

  __device__ __forceinline__ void finish() const {
    if (product.splits == 1) return for_each_four([&](int i, int j) { store(i, j, own_sums(i, j)); });
    const auto partial = [&](int of, int i, int j) {
      return reinterpret_cast<float4*>(row_of(product.partials, tile * product.splits + of, kPartial) + i * kTile + j);
    };
    for_each_four([&](int i, int j) { *partial(split, i, j) = own_sums(i, j); });
    if (!arrives_last(product.tickets + tile, product.splits)) return;
    for_each_four([&](int i, int j) {
      float4 total = {};
#pragma unroll 8
      for (int of = 0; of < product.splits; ++of) add(total, __ldcg(partial(of, i, j)));
      store(i, j, total);
    });
  }
};

template <int kTile, int kDepth>
__device__ __forceinline__ void run(const Products& products) {
  extern __shared__ float4 shared[];
  int which = 0;
  while (which + 1 < products.count && products.of[which + 1].first_block <= blockIdx.x) ++which;
  const Product& product = products.of[which];
  const Tile<kTile, kDepth> tile(product, reinterpret_cast<float*>(shared));
  // The launcher copies a left that lies across the depth if the right lies along it, which no layer needs.
  if (!product.left.along_depth) tile.template multiply<false, false>();
  else if (product.right.along_depth) tile.template multiply<true, true>();
  else tile.template multiply<true, false>();
  tile.finish();
}

extern "C" __global__ void __launch_bounds__(kThreads) small_products(const __grid_constant__ Products products) {
  run<SMALL_TILE, SMALL_DEPTH>(products);
}

extern "C" __global__ void __launch_bounds__(kThreads) large_products(const __grid_constant__ Products products) {
  run<LARGE_TILE, LARGE_DEPTH>(products);
}
