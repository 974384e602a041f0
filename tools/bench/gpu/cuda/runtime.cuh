// The stream and memory of the CUDA side. Each file here has a twin in `sycl`.
#pragma once

#include "../problems/device.hpp"

#include <cuda_runtime.h>
#include <stdexcept>

namespace device {

constexpr unsigned ALL_LANES = ~0u;

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

std::string name() {
  cudaDeviceProp properties;
  require(cudaGetDeviceProperties(&properties, 0));
  return properties.name;
}

void *allocate(size_t bytes) {
  void *pointer;
  require(cudaMalloc(&pointer, bytes));
  return pointer;
}

void *allocate_pinned(size_t bytes) {
  void *pointer;
  require(cudaMallocHost(&pointer, bytes));
  return pointer;
}

// A copy from pageable memory may return before its last part is on the device.
void copy(void *to, const void *from, size_t bytes) {
  require(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  wait();
}

void set_bytes(void *to, int value, size_t bytes) { require(cudaMemsetAsync(to, value, bytes)); }

void wait() {
  require(cudaGetLastError());
  require(cudaStreamSynchronize(0));
}

} // namespace device
