#pragma once

#include "runtime.cuh"

namespace device {

__global__ void accumulate_kernel(uint32_t *sums, const uint32_t *a, const uint32_t *b,
                                  const uint32_t *c) {
  int i = threadIdx.x;
  sums[i] += a[i] + b[i] + c[i];
}

void accumulate(uint32_t *sums, const uint32_t *a, const uint32_t *b, const uint32_t *c) {
  accumulate_kernel<<<1, LANES>>>(sums, a, b, c);
}

// No launch of CUDA's has an event.
void accumulate_without_event(uint32_t *sums, const uint32_t *a, const uint32_t *b,
                              const uint32_t *c) {
  accumulate(sums, a, b, c);
}

} // namespace device
