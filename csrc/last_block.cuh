// Lets the last of several blocks finish their sum, in a fixed order, without a second launch.
#pragma once

// True in every thread of the block that arrives last, which may then read what the others have
// written, with __ldcg. The ticket must be 0 beforehand, and is 0 again afterwards.
__device__ __forceinline__ bool arrives_last(unsigned* ticket, int blocks) {
  __threadfence();
  __syncthreads();
  const bool last = __syncthreads_or(threadIdx.x == 0 && atomicInc(ticket, blocks - 1) == blocks - 1);
  if (last) __threadfence();
  return last;
}
