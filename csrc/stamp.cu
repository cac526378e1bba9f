// Writes the device's clock, in nanoseconds. In a CUDA graph it costs a fraction of a timing event.
#include "early_launch.cuh"

extern "C" __global__ void stamp(unsigned long long* times, int index) {
  await_turn();
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  times[index] = now;
}
