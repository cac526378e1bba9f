// products.cu for large matrices on Hopper's tensor cores, which take TF32.
//
// For float32 each operand is split into two TF32 parts, and three of their four products are summed
// (Ootomo and Yokota, 2022). A tensor core's sums round towards 0, so it sums only one slab of depth,
// and the slabs are added in ordinary registers. The result is as accurate as float32's own.
//
// A block takes 128 rows by COLUMNS. Its two warpgroups take turns: one multiplies while the other loads.
// Every operand's start, stride and dense length is a multiple of four floats.
#include "last_block.cuh"
#include "product.cuh"
#include "wgmma.cuh"

constexpr bool kSplits = PRECISION == 0, kToBf16 = PRECISION == 2;
constexpr int kRows = 128, kDepth = 32, kThreads = 256, kPart = kColumns * kDepth, kPieces = (kColumns + 31) / 32;

// A tensor core ignores an operand's last 13 bits, so those are what is left for the second part.
__device__ __forceinline__ unsigned first_part(float x) {
  unsigned bits = __float_as_uint(x);
  if constexpr (kToBf16) asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(bits) : "f"(x));
  else if constexpr (!kSplits) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

__device__ __forceinline__ unsigned second_part(float x) {
  return __float_as_uint(x - __uint_as_float(__float_as_uint(x) & 0xffffe000u));
}

template <class Vector>
__device__ __forceinline__ Vector load_or_zero(const float* from, bool exists) {
  return exists ? __ldg(reinterpret_cast<const Vector*>(from)) : Vector{};
}

// Both sides take a slab's depth 16 h + 4 t + j at the place 16 h + 4 j + t, so that lane t of four can
// load its part of the left side 16 bytes at a time.
template <bool kAlong>
struct LeftFeed {
  const float* from;
  int stride, lines;
  float next[2][8];  // for each of the lane's two rows, at 4 h + j
  unsigned first[4][4], second[4][4];
  float row_sums[2] = {};

  __device__ static int row(int which) {
    const int warp = threadIdx.x / kWarp, four = threadIdx.x % kWarp / 4;
    return 16 * warp + (kAlong ? four + 8 * which : 2 * four + which);
  }

  __device__ LeftFeed(const Operand& left, int line, int depth) : stride(left.stride), lines(left.lines - line - row(0)) {
    line += row(0), depth += threadIdx.x % 4 * 4;
    from = row_of(left.data, kAlong ? line : depth, stride) + (kAlong ? depth : line);
  }

  __device__ __forceinline__ void load(int depth_left) {
    depth_left -= threadIdx.x % 4 * 4;
#pragma unroll
    for (int i = 0; i < (kAlong ? 4 : 8); ++i) {
      if constexpr (kAlong) {
        const int which = i / 2, h = i % 2;
        const float4 got = load_or_zero<float4>(row_of(from, 8 * which, stride) + 16 * h, 8 * which < lines && 16 * h < depth_left);
        float* to = next[which] + 4 * h;
        to[0] = got.x, to[1] = got.y, to[2] = got.z, to[3] = got.w;
      } else {
        const int k = i / 4 * 16 + i % 4;
        const float2 got = load_or_zero<float2>(row_of(from, k, stride), lines > 0 && k < depth_left);
        next[0][i] = got.x, next[1][i] = got.y;
      }
    }
    from = row_of(from, kDepth, kAlong ? 1 : stride);
  }

  __device__ __forceinline__ void take() {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float x = next[i % 2][i / 2];
      first[i / 4][i % 4] = first_part(x), second[i / 4][i % 4] = second_part(x);
      row_sums[i % 2] += x;
    }
  }
};

template <bool kAlong>
struct RightFeed {
  const float* from;
  int stride, lines;
  float4 next[kPieces];

  // Of the thread's first piece. The others are 32 lines apart.
  __device__ static int line() { return kAlong ? threadIdx.x / 8 : threadIdx.x % kWarp / 4 * 4; }
  __device__ static int depth() {
    return kAlong ? threadIdx.x % 8 * 4 : threadIdx.x / 128 * 16 + threadIdx.x % 4 * 4 + threadIdx.x / kWarp % 4;
  }

  __device__ RightFeed(const Operand& right, int column, int begin)
      : from(row_of(right.data, kAlong ? column + line() : begin + depth(), right.stride) +
             (kAlong ? begin + depth() : column + line())),
        stride(right.stride),
        lines(min(right.lines - column, kColumns) - line()) {}

  __device__ __forceinline__ void load(int depth_left) {
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece)
      next[piece] = load_or_zero<float4>(row_of(from, 32 * piece, kAlong ? stride : 1), 32 * piece < lines && depth() < depth_left);
    from = row_of(from, kDepth, kAlong ? 1 : stride);
  }

  // Across the depth, lanes store their four lines in differing orders, which spreads them over all banks.
  __device__ __forceinline__ void store(unsigned* parts) const {
    const int turn = kAlong ? 0 : threadIdx.x % kWarp / 8;
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      if (32 * piece + line() >= kColumns) break;
      float4 got = next[piece];
      if (turn & 1) got = {got.y, got.x, got.w, got.z};
      if (turn & 2) got = {got.z, got.w, got.x, got.y};
      const float four[] = {got.x, got.y, got.z, got.w};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int place = kAlong ? swizzled(line(), (threadIdx.x & 4) + i) : swizzled(line() + (i ^ turn), threadIdx.x / kWarp);
        unsigned* to = parts + 32 * 32 * piece + place + threadIdx.x % 4;
        *to = first_part(four[i]);
        if constexpr (kSplits) to[kPart] = second_part(four[i]);
      }
    }
    publish_stores();
  }
};

template <int kSteps, class Left>
__device__ __forceinline__ void multiply_slab(float (&sums)[kSums], const Left& left, const unsigned* parts) {
  const auto first = describe_swizzled(reinterpret_cast<const float*>(parts)), second = first + kPart * sizeof(float) / 16;
  pin(sums);
  begin_products();
  if constexpr (kSplits) {  // the small terms first, while the sums are small too
    start_product<false>(sums, left.second[0], first), start_product<true>(sums, left.first[0], second);
#pragma unroll
    for (int step = 1; step < kSteps; ++step) {
      start_product<true>(sums, left.second[step], first + 2 * step);
      start_product<true>(sums, left.first[step], second + 2 * step);
    }
  }
  start_product<kSplits>(sums, left.first[0], first);
#pragma unroll
  for (int step = 1; step < kSteps; ++step) start_product<true>(sums, left.first[step], first + 2 * step);
  await_products();
  pin(sums);
}

// The two warpgroups reach it at different places in the code.
__device__ __forceinline__ void meet() { asm volatile("barrier.sync 1, 256;" ::: "memory"); }

struct Tile {
  const Product& product;
  int tile, split, row, column;
  float sums[kSums] = {}, row_sums[2];
  int rows[2];

  __device__ Tile(const Product& product) : product(product) {
    const int block = blockIdx.x - product.first_block, across = (product.right.lines + kColumns - 1) / kColumns;
    const int tiles = (product.left.lines + kRows - 1) / kRows * across;
    tile = block % tiles, split = block / tiles;  // so that blocks which run together read the same depth
    row = tile / across * kRows, column = tile % across * kColumns;
  }

  template <bool kLeftAlong, bool kRightAlong>
  __device__ __forceinline__ void multiply(unsigned* shared) {
    const int begin = split * product.split_depth, depth = min(product.split_depth, product.depth - begin);
    const bool loads_first = __shfl_sync(kAllLanes, threadIdx.x / 128, 0), needed = row + 64 * loads_first < product.left.lines;
    LeftFeed<kLeftAlong> left(product.left, row, begin);
    RightFeed<kRightAlong> right(product.right, column, begin);
    left.load(depth), right.load(depth);
    left.take(), right.store(shared);
    left.load(depth - kDepth), right.load(depth - kDepth);
    meet();

    float slab[kSums] = {};
#pragma unroll 1
    for (int undone = depth, held = 0; undone > 0; undone -= kDepth, held = 2 * kPart - held) {
      const auto stage_next = [&] {
        if (undone > kDepth) right.store(shared + 2 * kPart - held), right.load(undone - 2 * kDepth);
      };
      if (loads_first) stage_next();
      if (needed && undone > kDepth / 2) multiply_slab<4>(slab, left, shared + held);
      else if (needed) multiply_slab<2>(slab, left, shared + held);
      if (loads_first) meet();
      else stage_next();
#pragma unroll
      for (int i = 0; i < kSums; ++i) sums[i] += slab[i];
      left.take(), left.load(undone - 2 * kDepth);
      if (!loads_first) meet();
    }
#pragma unroll
    for (int which = 0; which < 2; ++which) rows[which] = row + left.row(which), row_sums[which] = warp_sum<4>(left.row_sums[which]);
  }

  // False unless this block is the tile's last, and so now has the whole sums.
  __device__ __forceinline__ bool sum_splits() {
    constexpr int kFours = kSums / 4 + 1, kPartial = kFours * kThreads;
    float4* const first = row_of(reinterpret_cast<float4*>(product.partials), tile * product.splits, kPartial) + threadIdx.x;
    float4* const mine = first + split * kPartial;
#pragma unroll
    for (int i = 0; i < kSums; i += 4) mine[i / 4 * kThreads] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
    mine[kPartial - kThreads] = {row_sums[0], row_sums[1]};
    if (!arrives_last(product.tickets + tile, product.splits)) return false;

    float4 total[kFours] = {};
#pragma unroll 2
    for (int other = 0; other < product.splits; ++other)
#pragma unroll
      for (int i = 0; i < kFours; ++i) add(total[i], __ldcg(first + other * kPartial + i * kThreads));
#pragma unroll
    for (int i = 0; i < kSums; i += 4)
      sums[i] = total[i / 4].x, sums[i + 1] = total[i / 4].y, sums[i + 2] = total[i / 4].z, sums[i + 3] = total[i / 4].w;
    row_sums[0] = total[kFours - 1].x, row_sums[1] = total[kFours - 1].y;
    return true;
  }

  __device__ __forceinline__ void store() {
    const int first_column = column + threadIdx.x % 4 * 2, columns = product.right.lines - first_column;
    const int down = product.out_row_stride, across = product.out_column_stride;
    const bool by_twos = across == 1 && (size_t(product.out) | (down | columns) * sizeof(float)) % sizeof(float2) == 0;
#pragma unroll
    for (int i = 0; i < kSums; ++i)
      if (const int at = i / 4 * 8 + i % 2; product.bias && at < columns) sums[i] += __ldg(product.bias + first_column + at);
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      if (rows[which] >= product.left.lines) continue;
      float* const out = row_of(row_of(product.out, rows[which], down), first_column, across);
#pragma unroll
      for (int at = 0; at < kColumns; at += 8) {
        const float2 two = {sums[at / 2 + 2 * which], sums[at / 2 + 2 * which + 1]};
        if (by_twos && at < columns) *reinterpret_cast<float2*>(out + at) = two;
        if (!by_twos && at < columns) *row_of(out, at, across) = two.x;
        if (!by_twos && at + 1 < columns) *row_of(out, at + 1, across) = two.y;
      }
      if (product.row_sums && first_column == 0) product.row_sums[rows[which]] = row_sums[which];
    }
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, 1) hopper_products(const __grid_constant__ Products products) {
  extern __shared__ unsigned unaligned[];
  unsigned* const shared = unaligned + -unsigned(__cvta_generic_to_shared(unaligned)) % 1024 / sizeof(unsigned);
  const Product& product = products.of_this_block();
  Tile tile(product);
  if (!product.left.along_depth) tile.multiply<false, false>(shared);
  else if (product.right.along_depth) tile.multiply<true, true>(shared);
  else tile.multiply<true, false>(shared);
  if (product.splits == 1 || tile.sum_splits()) tile.store();
}
