#pragma once

#include "collectives.cuh"

#include <cmath>
#include <cuda_fp16.h>

namespace device {

__global__ __launch_bounds__(PRODUCT_SIDE * PRODUCT_SIDE)
void matrix_product_kernel(float *__restrict__ c, const float *__restrict__ a,
                           const float *__restrict__ b, int n) {
  constexpr int SIDE = PRODUCT_SIDE, PATCH = PRODUCT_PATCH, TILE = PRODUCT_TILE;
  __shared__ float a_tile[TILE * SIDE], b_tile[SIDE * TILE];
  int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  float sums[PATCH][PATCH] = {};
  for (int start = 0; start < n; start += SIDE) {
#pragma unroll
    for (int i = 0; i < PATCH; ++i) {
      a_tile[(i * SIDE + y) * SIDE + x] = a[(top + i * SIDE + y) * n + start + x];
      b_tile[y * TILE + i * SIDE + x] = b[(start + y) * n + left + i * SIDE + x];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < SIDE; ++k)
#pragma unroll
      for (int i = 0; i < PATCH; ++i)
#pragma unroll
        for (int j = 0; j < PATCH; ++j)
          sums[i][j] += a_tile[(i * SIDE + y) * SIDE + k] * b_tile[k * TILE + j * SIDE + x];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < PATCH; ++i)
#pragma unroll
    for (int j = 0; j < PATCH; ++j) c[(top + i * SIDE + y) * n + left + j * SIDE + x] = sums[i][j];
}

void matrix_product(float *c, const float *a, const float *b, int n) {
  dim3 grid(n / PRODUCT_TILE, n / PRODUCT_TILE), block(PRODUCT_SIDE, PRODUCT_SIDE);
  matrix_product_kernel<<<grid, block>>>(c, a, b, n);
}

__global__ __launch_bounds__(GROUP)
void n_body_kernel(float4 *__restrict__ out, const float4 *__restrict__ in, int n) {
  __shared__ float4 tile[GROUP];
  int own = threadIdx.x, i = blockIdx.x * blockDim.x + own;
  float4 body = in[i];
  float ax = 0, ay = 0, az = 0;
  for (int start = 0; start < n; start += GROUP) {
    tile[own] = in[start + own];
    __syncthreads();
#pragma unroll 8
    for (int k = 0; k < GROUP; ++k) {
      float4 other = tile[k];
      float dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
      float inverse = rsqrtf(SOFTENING + dx * dx + dy * dy + dz * dz);
      float pull = other.w * inverse * inverse * inverse;
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    __syncthreads();
  }
  out[i] = make_float4(ax, ay, az, 0);
}

void n_body(float *accelerations, const float *bodies, int n) {
  n_body_kernel<<<n / GROUP, GROUP>>>((float4 *)accelerations, (const float4 *)bodies, n);
}

__global__ void black_scholes_kernel(double *__restrict__ calls, double *__restrict__ puts,
                                     const double *__restrict__ spots,
                                     const double *__restrict__ strikes,
                                     const double *__restrict__ years, double rate,
                                     double volatility) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double spot = spots[i], strike = strikes[i], time = years[i];
  double deviation = volatility * sqrt(time), discounted = strike * exp(-rate * time);
  double d = (log(spot / strike) + rate * time) / deviation + 0.5 * deviation;
  double call =
      0.5 * (spot * erfc(-d * ROOT_OF_HALF) - discounted * erfc((deviation - d) * ROOT_OF_HALF));
  calls[i] = call;
  puts[i] = call - spot + discounted;
}

void black_scholes(double *calls, double *puts, const double *spots, const double *strikes,
                   const double *years, double rate, double volatility, int n) {
  black_scholes_kernel<<<n / GROUP, GROUP>>>(calls, puts, spots, strikes, years, rate, volatility);
}

// A block takes a row.
__global__ __launch_bounds__(GROUP)
void softmax_kernel(__half *__restrict__ out, const __half *__restrict__ in) {
  __shared__ float shared[SUB_GROUPS];
  int first = blockIdx.x * SOFTMAX_COLUMNS + threadIdx.x;
  float values[SOFTMAX_ITEMS], largest = -INFINITY, sum = 0;
#pragma unroll
  for (int k = 0; k < SOFTMAX_ITEMS; ++k) {
    values[k] = __half2float(in[first + k * GROUP]);
    largest = fmaxf(largest, values[k]);
  }
  largest = reduce_group(largest, shared, Maximum());
#pragma unroll
  for (int k = 0; k < SOFTMAX_ITEMS; ++k) {
    values[k] = expf(values[k] - largest);
    sum += values[k];
  }
  float scale = 1 / reduce_group(sum, shared, Plus());
#pragma unroll
  for (int k = 0; k < SOFTMAX_ITEMS; ++k) out[first + k * GROUP] = __float2half(values[k] * scale);
}

void softmax(uint16_t *out, const uint16_t *in, int rows) {
  softmax_kernel<<<rows, GROUP>>>((__half *)out, (const __half *)in);
}

} // namespace device
