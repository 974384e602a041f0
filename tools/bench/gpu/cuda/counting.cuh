#pragma once

#include "collectives.cuh"

namespace device {

__global__ __launch_bounds__(GROUP)
void sum_by_groups(float *__restrict__ sums, const float *__restrict__ in, int n) {
  __shared__ float shared[SUB_GROUPS];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x; i < n;
       i += step)
    sum += in[i];
  sum = reduce_group(sum, shared, Plus());
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

void reduction(float *total, float *partial, const float *in, int n) {
  sum_by_groups<<<REDUCTION_GROUPS, GROUP>>>(partial, in, n);
  sum_by_groups<<<1, GROUP>>>(total, partial, REDUCTION_GROUPS);
}

__global__ __launch_bounds__(GROUP)
void sum_tiles(uint32_t *__restrict__ sums, const uint4 *__restrict__ in) {
  __shared__ uint32_t shared[SUB_GROUPS];
  int tile = blockIdx.x, own = threadIdx.x;
  uint32_t sum = 0;
  for (int k = 0; k < SCAN_TILE / 4; k += GROUP) {
    uint4 four = in[tile * (SCAN_TILE / 4) + k + own];
    sum += four.x + four.y + four.z + four.w;
  }
  sum = reduce_group(sum, shared, Plus());
  if (own == 0) sums[tile] = sum;
}

// A tile has `length` vectors. Without `starts`, its scan begins at 0.
__global__ __launch_bounds__(GROUP)
void scan_tiles(uint4 *__restrict__ out, const uint4 *__restrict__ in,
                const uint32_t *__restrict__ starts, int length) {
  __shared__ uint32_t shared[SUB_GROUPS];
  int tile = blockIdx.x, own = threadIdx.x;
  uint32_t carry = starts ? starts[tile] : 0;
  for (int k = 0; k < length; k += GROUP) {
    int i = tile * length + k + own;
    bool inside = k + own < length;
    uint4 four = inside ? in[i] : make_uint4(0, 0, 0, 0);
    uint32_t one = four.x, two = one + four.y, three = two + four.z;
    uint32_t before = scan_group(three + four.w, carry, shared);
    if (inside) out[i] = make_uint4(before, before + one, before + two, before + three);
  }
}

void scan(uint32_t *out, uint32_t *sums, uint32_t *starts, const uint32_t *in, int n) {
  int tiles = n / SCAN_TILE;
  sum_tiles<<<tiles, GROUP>>>(sums, (const uint4 *)in);
  scan_tiles<<<1, GROUP>>>((uint4 *)starts, (const uint4 *)sums, nullptr, tiles / 4);
  scan_tiles<<<tiles, GROUP>>>((uint4 *)out, (const uint4 *)in, starts, SCAN_TILE / 4);
}

__global__ __launch_bounds__(GROUP)
void histogram_kernel(uint32_t *__restrict__ bins, const uint32_t *__restrict__ words, int n) {
  __shared__ uint32_t counts[BINS];
  int own = threadIdx.x;
  counts[own] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + own, step = gridDim.x * blockDim.x; i < n; i += step) {
    uint32_t word = words[i];
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) atomicAdd(&counts[word >> shift & 255], 1);
  }
  __syncthreads();
  atomicAdd(&bins[own], counts[own]);
}

void histogram(uint32_t *bins, const uint32_t *words, int n) {
  histogram_kernel<<<HISTOGRAM_GROUPS, GROUP>>>(bins, words, n);
}

} // namespace device
