// The time code cos(frequency * age). Its angle reaches 1e7 and far beyond, where __cosf is wrong and
// cosf is slow, so whole turns are taken off first, without rounding.
#pragma once

constexpr float kShortAngle = 3e7f, kTurn = 6.283185307179586f;

// For angles below kShortAngle.
__device__ __forceinline__ float short_time_code(float frequency, float age) {
  constexpr float kHigh = 0.15915493667125702f, kLow = 6.4206382432985265e-9f;  // 1 / 2pi
  const float angle = __fmul_rn(frequency, age);                                // rounded as the reference rounds it
  const float product = __fmul_rn(angle, kHigh);
  return __cosf(kTurn * ((product - rintf(product)) + fmaf(angle, kLow, fmaf(angle, kHigh, -product))));
}

__device__ __forceinline__ float time_code(float frequency, float age) {
  const float angle = __fmul_rn(frequency, age);
  if (fabsf(angle) < kShortAngle) return short_time_code(frequency, age);
  constexpr double kHigh = 0.15915494309189535, kLow = -9.839338337591243e-18;
  const double product = __dmul_rn(angle, kHigh);
  const double rest = (product - rint(product)) + fma(double(angle), kLow, fma(double(angle), kHigh, -product));
  return __cosf(kTurn * float(rest - rint(rest)));
}
