// Programmatic dependent launch: from Hopper on, a kernel in a CUDA graph is set up while the one before
// it runs. A step is a chain of short kernels, so that hides much of its time.
//
// A file that includes this is launched so. Each of its kernels must call `await_turn` before it touches
// global memory. None may use __ldg or __restrict__, since the compiler moves such loads above the wait.
#pragma once

// A long kernel must not call the next: its waiting blocks would keep other streams' off every multiprocessor.
__device__ __forceinline__ void await_turn(bool calls_next = true) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (calls_next) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
