// The matrix products of one launch: out = left x right + bias, with the left's row sums if asked.
#pragma once
#include "product_operand.cuh"

constexpr int kMostProducts = MOST_PRODUCTS;

struct Product {
  Operand left, right;
  float *out, *row_sums, *partials;
  const float* bias;
  unsigned* tickets;  // one a tile
  int out_row_stride, out_column_stride, bias_stride;  // which is 0 where all rows have one bias
  int depth, splits, split_depth, first_block;
  int log_down, log_across;  // of a block's patches, in tensor_products.cu
};

struct Products {
  int ends[kMostProducts];  // of each one's blocks: together, since each line of arguments is a wait
  Product of[kMostProducts];

  __device__ __forceinline__ int of_this_block() const {
    int which = 0;
#pragma unroll
    for (int i = 0; i + 1 < kMostProducts; ++i) which += ends[i] <= blockIdx.x;
    return which;
  }
};

__device__ __forceinline__ void add(float4& total, float4 part) {
  total.x += part.x, total.y += part.y, total.z += part.z, total.w += part.w;
}

// The first `count`, and then zeros.
__device__ __forceinline__ float4 load_some(const float* from, int count) {
  return {count > 0 ? from[0] : 0.f, count > 1 ? from[1] : 0.f, count > 2 ? from[2] : 0.f, count > 3 ? from[3] : 0.f};
}
