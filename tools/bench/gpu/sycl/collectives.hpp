// A work-group's reduction and scan, from its sub-groups'. `shared` has SUB_GROUPS elements.
#pragma once

#include "runtime.hpp"

namespace device {

template <class T, class Combine>
T reduce_group(sycl::nd_item<1> item, T value, const sycl::local_accessor<T> &shared,
               Combine combine) {
  auto sub_group = item.get_sub_group();
  value = sycl::reduce_over_group(sub_group, value, combine);
  if (sub_group.leader()) shared[sub_group.get_group_linear_id()] = value;
  sycl::group_barrier(item.get_group());
  value = shared[0];
#pragma unroll
  for (int k = 1; k < SUB_GROUPS; ++k) value = combine(value, shared[k]);
  sycl::group_barrier(item.get_group());
  return value;
}

// Returns `carry` plus the values of the earlier work-items, and adds all values to `carry`.
inline uint32_t scan_group(sycl::nd_item<1> item, uint32_t value, uint32_t &carry,
                           const sycl::local_accessor<uint32_t> &shared) {
  auto sub_group = item.get_sub_group();
  int own = sub_group.get_group_linear_id();
  uint32_t inclusive = sycl::inclusive_scan_over_group(sub_group, value, sycl::plus<>());
  if (sub_group.get_local_linear_id() == LANES - 1) shared[own] = inclusive;
  sycl::group_barrier(item.get_group());
  uint32_t before = inclusive - value;
#pragma unroll
  for (int k = 0; k < SUB_GROUPS; ++k) {
    if (k == own) before += carry;
    carry += shared[k];
  }
  sycl::group_barrier(item.get_group());
  return before;
}

} // namespace device
