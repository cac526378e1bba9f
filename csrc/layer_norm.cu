// LayerNorm of x, or of ReLU(x), a warp a row. Backward recomputes the row's statistics.
#include "early_launch.cuh"
#include "warp_rows.cuh"

constexpr int kDim = DIM;
constexpr bool kRelu = RELU;
using Row = Spread<kDim>;

struct Normalised {
  Row row;
  float inverse_deviation;

  __device__ Normalised(const Row& x, float epsilon) {
    row = Row::of([&](int i) { return kRelu ? relu(x.at[i]) : x.at[i]; });
    const float mean = row.sum() / kDim;
    row = Row::of([&](int i) { return row.at[i] - mean; });
    inverse_deviation = rsqrtf(Row::of([&](int i) { return row.at[i] * row.at[i]; }).sum() / kDim + epsilon);
    row = Row::of([&](int i) { return row.at[i] * inverse_deviation; });
  }
};

extern "C" __global__ void __launch_bounds__(kRowThreads)
    layer_norm_forward(float* out, const float* inputs, const float* weight,
                       const float* bias, int rows, float epsilon) {
  await_turn();
  const Row scale = Row::load(weight), shift = Row::load(bias);
  for_warps_rows(rows, [&](int row) {
    const Normalised unit(Row::load(row_of(inputs, row, kDim)), epsilon);
    Row::of([&](int i) { return unit.row.at[i] * scale.at[i] + shift.at[i]; }).store(row_of(out, row, kDim));
  });
}

// `sums` gets the weight's gradient and then the bias's, each padded to whole warps.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    layer_norm_backward(float* sums, float* partials, unsigned* ticket, float* d_inputs,
                        const float* d_out, const float* inputs,
                        const float* weight, int rows, float epsilon) {
  await_turn();
  const Row scale = Row::load(weight);
  Spread<2 * Row::kHeld * kWarp> mine;
  for_warps_rows(rows, [&](int row) {
    const Row x = Row::load(row_of(inputs, row, kDim)), d = Row::load(row_of(d_out, row, kDim));
    const Normalised unit(x, epsilon);
    const Row d_unit = Row::of([&](int i) { return d.at[i] * scale.at[i]; });
    const float mean = d_unit.sum() / kDim;
    const float along = Row::of([&](int i) { return d_unit.at[i] * unit.row.at[i]; }).sum() / kDim;
    Row::of([&](int i) {
      return kRelu && x.at[i] <= 0.f ? 0.f : unit.inverse_deviation * (d_unit.at[i] - mean - unit.row.at[i] * along);
    }).store(row_of(d_inputs, row, kDim));
#pragma unroll
    for (int i = 0; i < Row::kHeld; ++i) {
      mine.at[i] += d.at[i] * unit.row.at[i];
      mine.at[Row::kHeld + i] += d.at[i];
    }
  });
  sum_grid(sums, mine, partials, ticket);
}
