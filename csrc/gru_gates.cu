// A GRU's gates, from its two matrix products: a thread for each element of the new memory.
// from_input and from_memory are [rows, 3 * dim], in the order reset, update, candidate.
// The old memory is the first dim columns of inputs. A row with no event keeps it.
#include "common.cuh"
#include "early_launch.cuh"

struct Gates {
  float reset, update, candidate;

  __device__ Gates(const float* from_input, const float* from_memory, int dim) {
    reset = 1.f / (1.f + expf(-from_input[0] - from_memory[0]));
    update = 1.f / (1.f + expf(-from_input[dim] - from_memory[dim]));
    candidate = tanhf(from_input[2 * dim] + reset * from_memory[2 * dim]);
  }
};

struct Element {
  long long flat, row, gates;
  int column;

  __device__ explicit Element(int dim) {
    flat = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    row = flat / dim;
    column = flat - row * dim;
    gates = row * 3 * dim + column;
  }
};

extern "C" __global__ void gru_gates_forward(float* out, const float* from_input,
                                             const float* from_memory, const float* inputs,
                                             const int* event, int rows, int dim, int input_width) {
  await_turn();
  const Element at(dim);
  if (at.row >= rows) return;
  const float memory = row_of(inputs, at.row, input_width)[at.column];
  const Gates gates(from_input + at.gates, from_memory + at.gates, dim);
  out[at.flat] = event[at.row] < 0 ? memory : gates.candidate + gates.update * (memory - gates.candidate);
}

extern "C" __global__ void gru_gates_backward(float* d_input, float* d_memory,
                                              const float* d_out, const float* from_input,
                                              const float* from_memory, const float* inputs,
                                              const int* event, int rows, int dim, int input_width) {
  await_turn();
  const Element at(dim);
  if (at.row >= rows) return;
  const float memory = row_of(inputs, at.row, input_width)[at.column];
  const Gates gates(from_input + at.gates, from_memory + at.gates, dim);
  const float d = event[at.row] < 0 ? 0.f : d_out[at.flat];
  const float d_candidate = d * (1.f - gates.update) * (1.f - gates.candidate * gates.candidate);
  const float d_reset = d_candidate * from_memory[at.gates + 2 * dim] * gates.reset * (1.f - gates.reset);
  const float d_update = d * (memory - gates.candidate) * gates.update * (1.f - gates.update);
  d_input[at.gates] = d_memory[at.gates] = d_reset;
  d_input[at.gates + dim] = d_memory[at.gates + dim] = d_update;
  d_input[at.gates + 2 * dim] = d_candidate;
  d_memory[at.gates + 2 * dim] = d_candidate * gates.reset;
}
