// Lane d of a sub-group keeps the count, or the next place, of the digit d.
#pragma once

#include "runtime.hpp"

namespace device {

// Each bit of the lanes' digits, as a mask of lanes.
struct Votes {
  uint32_t bits[DIGIT_BITS];

  Votes(sycl::sub_group sub_group, uint32_t digit) {
#pragma unroll
    for (int k = 0; k < DIGIT_BITS; ++k)
      sycl::ext::oneapi::group_ballot(sub_group, digit >> k & 1).extract_bits(bits[k]);
  }

  uint32_t lanes_with(uint32_t digit) const {
    uint32_t lanes = ~0u;
#pragma unroll
    for (int k = 0; k < DIGIT_BITS; ++k) lanes &= digit >> k & 1 ? bits[k] : ~bits[k];
    return lanes;
  }
};

void count_digits(uint32_t *counts, const uint32_t *keys, int shift, int segments, int n) {
  int length = n / segments;
  auto kernel = [=](sycl::nd_item<1> item) RESTRICT WARPS {
    auto sub_group = item.get_sub_group();
    int segment = item.get_global_id(0) / LANES, lane = sub_group.get_local_linear_id();
    uint32_t count = 0;
    for (int k = 0; k < length; k += LANES) {
      Votes votes(sub_group, (keys[segment * length + k + lane] >> shift) % DIGITS);
      count += sycl::popcount(votes.lanes_with(lane));
    }
    if (lane < DIGITS) counts[lane * segments + segment] = count;
  };
  queue().parallel_for<class CountDigits>(groups(segments / SUB_GROUPS), kernel);
}

void scatter_keys(uint32_t *out, const uint32_t *places, const uint32_t *keys, int shift,
                  int segments, int n) {
  int length = n / segments;
  auto kernel = [=](sycl::nd_item<1> item) RESTRICT WARPS {
    auto sub_group = item.get_sub_group();
    int segment = item.get_global_id(0) / LANES, lane = sub_group.get_local_linear_id();
    uint32_t next = places[lane % DIGITS * segments + segment], earlier = (1u << lane) - 1;
    for (int k = 0; k < length; k += LANES) {
      uint32_t key = keys[segment * length + k + lane], digit = (key >> shift) % DIGITS;
      Votes votes(sub_group, digit);
      uint32_t rank = sycl::popcount(votes.lanes_with(digit) & earlier);
      out[sycl::select_from_group(sub_group, next, digit) + rank] = key;
      next += sycl::popcount(votes.lanes_with(lane));
    }
  };
  queue().parallel_for<class ScatterKeys>(groups(segments / SUB_GROUPS), kernel);
}

} // namespace device
