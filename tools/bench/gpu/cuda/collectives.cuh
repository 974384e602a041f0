// A block's reduction and scan, from those of its warps. `shared` has SUB_GROUPS elements.
#pragma once

#include "runtime.cuh"

namespace device {

struct Plus {
  template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

struct Maximum {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <class T, class Combine> __device__ T reduce_warp(T value, Combine combine) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
  return value;
}

template <class T, class Combine> __device__ T reduce_group(T value, T *shared, Combine combine) {
  value = reduce_warp(value, combine);
  if (threadIdx.x % LANES == 0) shared[threadIdx.x / LANES] = value;
  __syncthreads();
  value = shared[0];
#pragma unroll
  for (int k = 1; k < SUB_GROUPS; ++k) value = combine(value, shared[k]);
  __syncthreads();
  return value;
}

// Returns `carry` plus the values of the earlier threads, and adds all values to `carry`.
__device__ inline uint32_t scan_group(uint32_t value, uint32_t &carry, uint32_t *shared) {
  int own = threadIdx.x / LANES, lane = threadIdx.x % LANES;
  uint32_t inclusive = value;
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2) {
    uint32_t earlier = __shfl_up_sync(ALL_LANES, inclusive, distance);
    if (lane >= distance) inclusive += earlier;
  }
  if (lane == LANES - 1) shared[own] = inclusive;
  __syncthreads();
  uint32_t before = inclusive - value;
#pragma unroll
  for (int k = 0; k < SUB_GROUPS; ++k) {
    if (k == own) before += carry;
    carry += shared[k];
  }
  __syncthreads();
  return before;
}

} // namespace device
