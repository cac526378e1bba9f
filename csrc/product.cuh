// The matrix products of one launch: out = left x right + bias, with the left's row sums if asked.
#pragma once
#include "product_operand.cuh"

constexpr int kMostProducts = MOST_PRODUCTS;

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

  __device__ __forceinline__ const Product& of_this_block() const {
    int which = 0;
    while (which + 1 < count && of[which + 1].first_block <= blockIdx.x) ++which;
    return of[which];
  }
};

__device__ __forceinline__ void add(float4& total, float4 part) {
  total.x += part.x, total.y += part.y, total.z += part.z, total.w += part.w;
}
