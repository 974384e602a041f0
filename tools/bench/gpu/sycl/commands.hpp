#pragma once

#include "runtime.hpp"

namespace device {

struct Accumulate {
  uint32_t *sums;
  const uint32_t *a, *b, *c;

  void operator()(sycl::nd_item<1> item) const {
    int i = item.get_local_id(0);
    sums[i] += a[i] + b[i] + c[i];
  }
};

void accumulate(uint32_t *sums, const uint32_t *a, const uint32_t *b, const uint32_t *c) {
  queue().parallel_for(sycl::nd_range<1>(LANES, LANES), Accumulate{sums, a, b, c});
}

void accumulate_without_event(uint32_t *sums, const uint32_t *a, const uint32_t *b,
                              const uint32_t *c) {
  sycl::ext::oneapi::experimental::nd_launch(queue(), sycl::nd_range<1>(LANES, LANES),
                                             Accumulate{sums, a, b, c});
}

} // namespace device
