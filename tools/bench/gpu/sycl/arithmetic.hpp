#pragma once

#include "collectives.hpp"

#include <cmath>

namespace device {

void matrix_product(float *c, const float *a, const float *b, int n) {
  constexpr int SIDE = PRODUCT_SIDE, PATCH = PRODUCT_PATCH, TILE = PRODUCT_TILE;
  sycl::nd_range<2> range(sycl::range<2>(n / PATCH, n / PATCH), {SIDE, SIDE});
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<float> a_tile(TILE * SIDE, handler), b_tile(SIDE * TILE, handler);
    auto kernel = [=](sycl::nd_item<2> item) RESTRICT GROUP_OF(SIDE, SIDE) {
      int x = item.get_local_id(1), y = item.get_local_id(0);
      int left = item.get_group(1) * TILE, top = item.get_group(0) * TILE;
      float sums[PATCH][PATCH] = {};
      for (int start = 0; start < n; start += SIDE) {
#pragma unroll
        for (int i = 0; i < PATCH; ++i) {
          a_tile[(i * SIDE + y) * SIDE + x] = a[(top + i * SIDE + y) * n + start + x];
          b_tile[y * TILE + i * SIDE + x] = b[(start + y) * n + left + i * SIDE + x];
        }
        sycl::group_barrier(item.get_group());
#pragma unroll
        for (int k = 0; k < SIDE; ++k)
#pragma unroll
          for (int i = 0; i < PATCH; ++i)
#pragma unroll
            for (int j = 0; j < PATCH; ++j)
              sums[i][j] += a_tile[(i * SIDE + y) * SIDE + k] * b_tile[k * TILE + j * SIDE + x];
        sycl::group_barrier(item.get_group());
      }
#pragma unroll
      for (int i = 0; i < PATCH; ++i)
#pragma unroll
        for (int j = 0; j < PATCH; ++j)
          c[(top + i * SIDE + y) * n + left + j * SIDE + x] = sums[i][j];
    };
    handler.parallel_for<class MatrixProduct>(range, kernel);
  });
}

void n_body(float *accelerations, const float *bodies, int n) {
  auto *out = (sycl::float4 *)accelerations;
  auto *in = (const sycl::float4 *)bodies;
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<sycl::float4> tile(GROUP, handler);
    auto kernel = [=](sycl::nd_item<1> item) RESTRICT GROUP_OF(GROUP) {
      int i = item.get_global_id(0), own = item.get_local_id(0);
      sycl::float4 body = in[i];
      float ax = 0, ay = 0, az = 0;
      for (int start = 0; start < n; start += GROUP) {
        tile[own] = in[start + own];
        sycl::group_barrier(item.get_group());
#pragma unroll 8
        for (int k = 0; k < GROUP; ++k) {
          sycl::float4 other = tile[k];
          float dx = other.x() - body.x(), dy = other.y() - body.y(), dz = other.z() - body.z();
          float inverse = sycl::rsqrt(SOFTENING + dx * dx + dy * dy + dz * dz);
          float pull = other.w() * inverse * inverse * inverse;
          ax += dx * pull, ay += dy * pull, az += dz * pull;
        }
        sycl::group_barrier(item.get_group());
      }
      out[i] = sycl::float4(ax, ay, az, 0.0f);
    };
    handler.parallel_for<class NBody>(groups(n / GROUP), kernel);
  });
}

void black_scholes(double *calls, double *puts, const double *spots, const double *strikes,
                   const double *years, double rate, double volatility, int n) {
  queue().parallel_for<class BlackScholes>(groups(n / GROUP), [=](sycl::nd_item<1> item) RESTRICT {
    int i = item.get_global_id(0);
    double spot = spots[i], strike = strikes[i], time = years[i];
    double deviation = volatility * sycl::sqrt(time), discounted = strike * sycl::exp(-rate * time);
    double d = (sycl::log(spot / strike) + rate * time) / deviation + 0.5 * deviation;
    double call = 0.5 * (spot * sycl::erfc(-d * ROOT_OF_HALF) -
                         discounted * sycl::erfc((deviation - d) * ROOT_OF_HALF));
    calls[i] = call;
    puts[i] = call - spot + discounted;
  });
}

// A work-group takes a row.
void softmax(uint16_t *out_bits, const uint16_t *in_bits, int rows) {
  auto *out = (sycl::half *)out_bits;
  auto *in = (const sycl::half *)in_bits;
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<float> shared(SUB_GROUPS, handler);
    auto kernel = [=](sycl::nd_item<1> item) RESTRICT GROUP_OF(GROUP) WARPS {
      int first = item.get_group(0) * SOFTMAX_COLUMNS + item.get_local_id(0);
      float values[SOFTMAX_ITEMS], largest = -INFINITY, sum = 0;
#pragma unroll
      for (int k = 0; k < SOFTMAX_ITEMS; ++k) {
        values[k] = in[first + k * GROUP];
        largest = sycl::fmax(largest, values[k]);
      }
      largest = reduce_group(item, largest, shared, sycl::maximum<float>());
#pragma unroll
      for (int k = 0; k < SOFTMAX_ITEMS; ++k) {
        values[k] = sycl::exp(values[k] - largest);
        sum += values[k];
      }
      float scale = 1 / reduce_group(item, sum, shared, sycl::plus<>());
#pragma unroll
      for (int k = 0; k < SOFTMAX_ITEMS; ++k) out[first + k * GROUP] = values[k] * scale;
    };
    handler.parallel_for<class Softmax>(groups(rows), kernel);
  });
}

} // namespace device
