#pragma once

#include "collectives.hpp"

namespace device {

inline void sum_by_groups(float *sums, const float *in, int n, int count) {
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<float> shared(SUB_GROUPS, handler);
    auto kernel = [=](sycl::nd_item<1> item) RESTRICT GROUP_OF(GROUP) WARPS {
      float sum = 0;
      for (int i = item.get_global_id(0), step = item.get_global_range(0); i < n; i += step)
        sum += in[i];
      sum = reduce_group(item, sum, shared, sycl::plus<>());
      if (item.get_local_id(0) == 0) sums[item.get_group(0)] = sum;
    };
    handler.parallel_for<class SumByGroups>(groups(count), kernel);
  });
}

void reduction(float *total, float *partial, const float *in, int n) {
  sum_by_groups(partial, in, n, REDUCTION_GROUPS);
  sum_by_groups(total, partial, REDUCTION_GROUPS, 1);
}

inline void sum_tiles(uint32_t *sums, const sycl::uint4 *in, int tiles) {
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<uint32_t> shared(SUB_GROUPS, handler);
    auto kernel = [=](sycl::nd_item<1> item) RESTRICT GROUP_OF(GROUP) WARPS {
      int tile = item.get_group(0), own = item.get_local_id(0);
      uint32_t sum = 0;
      for (int k = 0; k < SCAN_TILE / 4; k += GROUP) {
        sycl::uint4 four = in[tile * (SCAN_TILE / 4) + k + own];
        sum += four.x() + four.y() + four.z() + four.w();
      }
      sum = reduce_group(item, sum, shared, sycl::plus<>());
      if (own == 0) sums[tile] = sum;
    };
    handler.parallel_for<class SumTiles>(groups(tiles), kernel);
  });
}

// A tile has `length` vectors. Without `starts`, its scan begins at 0.
inline void scan_tiles(sycl::uint4 *out, const sycl::uint4 *in, const uint32_t *starts, int length,
                       int tiles) {
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<uint32_t> shared(SUB_GROUPS, handler);
    auto kernel = [=](sycl::nd_item<1> item) RESTRICT GROUP_OF(GROUP) WARPS {
      int tile = item.get_group(0), own = item.get_local_id(0);
      uint32_t carry = starts ? starts[tile] : 0;
      for (int k = 0; k < length; k += GROUP) {
        int i = tile * length + k + own;
        bool inside = k + own < length;
        sycl::uint4 four = inside ? in[i] : sycl::uint4(0);
        uint32_t one = four.x(), two = one + four.y(), three = two + four.z();
        uint32_t before = scan_group(item, three + four.w(), carry, shared);
        if (inside) out[i] = sycl::uint4(before, before + one, before + two, before + three);
      }
    };
    handler.parallel_for<class ScanTiles>(groups(tiles), kernel);
  });
}

void scan(uint32_t *out, uint32_t *sums, uint32_t *starts, const uint32_t *in, int n) {
  using sycl::uint4;
  int tiles = n / SCAN_TILE;
  sum_tiles(sums, (const uint4 *)in, tiles);
  scan_tiles((uint4 *)starts, (const uint4 *)sums, nullptr, tiles / 4, 1);
  scan_tiles((uint4 *)out, (const uint4 *)in, starts, SCAN_TILE / 4, tiles);
}

using LocalCounter = sycl::atomic_ref<uint32_t, sycl::memory_order::relaxed,
                                      sycl::memory_scope::work_group,
                                      sycl::access::address_space::local_space>;
using GlobalCounter = sycl::atomic_ref<uint32_t, sycl::memory_order::relaxed,
                                       sycl::memory_scope::device,
                                       sycl::access::address_space::global_space>;

void histogram(uint32_t *bins, const uint32_t *words, int n) {
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<uint32_t> counts(BINS, handler);
    auto kernel = [=](sycl::nd_item<1> item) RESTRICT GROUP_OF(GROUP) {
      int own = item.get_local_id(0);
      counts[own] = 0;
      sycl::group_barrier(item.get_group());
      for (int i = item.get_global_id(0), step = item.get_global_range(0); i < n; i += step) {
        uint32_t word = words[i];
#pragma unroll
        for (int shift = 0; shift < 32; shift += 8)
          LocalCounter(counts[word >> shift & 255]).fetch_add(1);
      }
      sycl::group_barrier(item.get_group());
      GlobalCounter(bins[own]).fetch_add(counts[own]);
    };
    handler.parallel_for<class Histogram>(groups(HISTOGRAM_GROUPS), kernel);
  });
}

} // namespace device
