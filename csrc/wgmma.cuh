// Hopper's product of a warpgroup: 64 by 8 from registers, times 8 by COLUMNS from shared memory, in TF32.
#pragma once

constexpr int kColumns = COLUMNS, kSums = kColumns / 2;

// Each column has 32 floats of depth in a row of 128 bytes, whose fours are swizzled by the column.
__device__ __forceinline__ int swizzled(int column, int four) { return 32 * column + 4 * (four ^ column % 8); }

// For such rows, from an address that is a multiple of 1,024. Adding 2 moves on by 8 of depth.
__device__ __forceinline__ unsigned long long describe_swizzled(const float* rows) {
  constexpr unsigned long long kSwizzle128 = 1ull << 62, kEightRows = 1024ull >> 4 << 32, kUnused = 1 << 16;
  return kSwizzle128 | kEightRows | kUnused | (__cvta_generic_to_shared(rows) & 0x3ffff) >> 4;
}

#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define OPERANDS_64 FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)
#define OPERANDS_88 OPERANDS_64, FOUR(32), FOUR(36), FOUR(40)
#define SUMS_64                                                                                          \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
  "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_88 SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43"
#define WGMMA(shape, rest, ...)                                                              \
  asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.tf32.tf32 {" rest ", 1, 1;"       \
               : __VA_ARGS__                                                                 \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(int(kAdds)))

// It only starts the product. Without kAdds, the sums start from 0.
template <bool kAdds>
__device__ __forceinline__ void start_product(float (&sums)[kSums], const unsigned (&left)[4], unsigned long long right) {
#if COLUMNS == 64
  WGMMA("m64n64k8", SUMS_64 "}, {%32, %33, %34, %35}, %36, %37", OPERANDS_64);
#elif COLUMNS == 88
  WGMMA("m64n88k8", SUMS_88 "}, {%44, %45, %46, %47}, %48, %49", OPERANDS_88);
#elif COLUMNS == 104
  WGMMA("m64n104k8", SUMS_88 ", %44, %45, %46, %47, %48, %49, %50, %51}, {%52, %53, %54, %55}, %56, %57", OPERANDS_88,
        FOUR(44), FOUR(48));
#endif
}

// Keeps the compiler from moving a use of these registers across this point.
__device__ __forceinline__ void pin(float (&sums)[kSums]) {
#pragma unroll
  for (int i = 0; i < kSums; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

__device__ __forceinline__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ __forceinline__ void await_products() {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// After ordinary stores to shared memory, and before the barrier that lets tensor cores read them.
__device__ __forceinline__ void publish_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
