// The queue, memory and launches of the SYCL side. Each file here has a twin in `cuda`.
#pragma once

#include "../problems/device.hpp"

#include <sycl/sycl.hpp>

// CUDA's kernels say as much with `__restrict__` and `__launch_bounds__`, and have warps.
#define RESTRICT [[intel::kernel_args_restrict]]
#define GROUP_OF(...) [[sycl::reqd_work_group_size(__VA_ARGS__)]]
#define WARPS [[sycl::reqd_sub_group_size(LANES)]]

namespace device {

inline sycl::queue &queue() {
  static auto rethrow = [](sycl::exception_list errors) {
    for (auto &error : errors) std::rethrow_exception(error);
  };
  static auto *queue = new sycl::queue(rethrow, sycl::property::queue::in_order());
  return *queue;
}

inline sycl::nd_range<1> groups(int count) { return {size_t(count) * GROUP, GROUP}; }

inline void *allocated(void *pointer) {
  return pointer ? pointer : throw std::runtime_error("an allocation of USM failed");
}

std::string name() { return queue().get_device().get_info<sycl::info::device::name>(); }
void *allocate(size_t bytes) { return allocated(sycl::malloc_device(bytes, queue())); }
void *allocate_pinned(size_t bytes) { return allocated(sycl::malloc_host(bytes, queue())); }
void copy(void *to, const void *from, size_t bytes) { queue().memcpy(to, from, bytes).wait(); }
void set_bytes(void *to, int value, size_t bytes) { queue().memset(to, value, bytes); }
void wait() { queue().wait_and_throw(); }

} // namespace device
