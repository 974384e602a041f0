// Lane d of a warp keeps the count, or the next place, of the digit d.
#pragma once

#include "runtime.cuh"

namespace device {

// Each bit of the lanes' digits, as a mask of lanes.
struct Votes {
  uint32_t bits[DIGIT_BITS];

  __device__ explicit Votes(uint32_t digit) {
#pragma unroll
    for (int k = 0; k < DIGIT_BITS; ++k) bits[k] = __ballot_sync(ALL_LANES, digit >> k & 1);
  }

  __device__ uint32_t lanes_with(uint32_t digit) const {
    uint32_t lanes = ALL_LANES;
#pragma unroll
    for (int k = 0; k < DIGIT_BITS; ++k) lanes &= digit >> k & 1 ? bits[k] : ~bits[k];
    return lanes;
  }
};

__global__ void count_digits_kernel(uint32_t *__restrict__ counts,
                                    const uint32_t *__restrict__ keys, int shift, int segments,
                                    int length) {
  int segment = (blockIdx.x * blockDim.x + threadIdx.x) / LANES, lane = threadIdx.x % LANES;
  uint32_t count = 0;
  for (int k = 0; k < length; k += LANES) {
    Votes votes((keys[segment * length + k + lane] >> shift) % DIGITS);
    count += __popc(votes.lanes_with(lane));
  }
  if (lane < DIGITS) counts[lane * segments + segment] = count;
}

void count_digits(uint32_t *counts, const uint32_t *keys, int shift, int segments, int n) {
  count_digits_kernel<<<segments / SUB_GROUPS, GROUP>>>(counts, keys, shift, segments,
                                                        n / segments);
}

__global__ void scatter_keys_kernel(uint32_t *__restrict__ out, const uint32_t *__restrict__ places,
                                    const uint32_t *__restrict__ keys, int shift, int segments,
                                    int length) {
  int segment = (blockIdx.x * blockDim.x + threadIdx.x) / LANES, lane = threadIdx.x % LANES;
  uint32_t next = places[lane % DIGITS * segments + segment], earlier = (1u << lane) - 1;
  for (int k = 0; k < length; k += LANES) {
    uint32_t key = keys[segment * length + k + lane], digit = (key >> shift) % DIGITS;
    Votes votes(digit);
    uint32_t rank = __popc(votes.lanes_with(digit) & earlier);
    out[__shfl_sync(ALL_LANES, next, digit) + rank] = key;
    next += __popc(votes.lanes_with(lane));
  }
}

void scatter_keys(uint32_t *out, const uint32_t *places, const uint32_t *keys, int shift,
                  int segments, int n) {
  scatter_keys_kernel<<<segments / SUB_GROUPS, GROUP>>>(out, places, keys, shift, segments,
                                                        n / segments);
}

} // namespace device
