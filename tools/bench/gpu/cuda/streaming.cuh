#pragma once

#include "collectives.cuh"

namespace device {

__global__ void triad_kernel(float *__restrict__ a, const float *__restrict__ b,
                             const float *__restrict__ c, float scale, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + scale * c[i];
}

void triad(float *a, const float *b, const float *c, float scale, int n) {
  triad_kernel<<<n / GROUP, GROUP>>>(a, b, c, scale, n);
}

__global__ void stencil_kernel(float *__restrict__ out, const float *__restrict__ in, int nx,
                               int ny, int nz) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  int plane = nx * ny, i = z * plane + y * nx + x;
  float value = in[i];
  if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1) {
    float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane];
    value = STENCIL_CENTRE * value + STENCIL_NEIGHBOUR * around;
  }
  out[i] = value;
}

void stencil(float *out, const float *in, int nx, int ny, int nz) {
  dim3 grid(nx / STENCIL_X, ny / STENCIL_Y, nz), block(STENCIL_X, STENCIL_Y);
  stencil_kernel<<<grid, block>>>(out, in, nx, ny, nz);
}

__global__ __launch_bounds__(TRANSPOSE_TILE * TRANSPOSE_ROWS)
void transpose_kernel(float *__restrict__ out, const float *__restrict__ in, int rows,
                      int columns) {
  // The odd width puts a column's elements into different banks.
  constexpr int TILE = TRANSPOSE_TILE, WIDTH = TILE + 1;
  __shared__ float tile[TILE * WIDTH];
  int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
#pragma unroll
  for (int k = 0; k < TILE; k += TRANSPOSE_ROWS)
    tile[(y + k) * WIDTH + x] = in[(top + y + k) * columns + left + x];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < TILE; k += TRANSPOSE_ROWS)
    out[(left + y + k) * rows + top + x] = tile[x * WIDTH + y + k];
}

void transpose(float *out, const float *in, int rows, int columns) {
  dim3 grid(columns / TRANSPOSE_TILE, rows / TRANSPOSE_TILE), block(TRANSPOSE_TILE, TRANSPOSE_ROWS);
  transpose_kernel<<<grid, block>>>(out, in, rows, columns);
}

// A warp takes a row.
__global__ void sparse_product_kernel(float *__restrict__ y, const int *__restrict__ starts,
                                      const int *__restrict__ columns,
                                      const float *__restrict__ values,
                                      const float *__restrict__ x) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / LANES, lane = threadIdx.x % LANES;
  float sum = 0;
  for (int entry = starts[row] + lane, end = starts[row + 1]; entry < end; entry += LANES)
    sum += values[entry] * x[columns[entry]];
  sum = reduce_warp(sum, Plus());
  if (lane == 0) y[row] = sum;
}

void sparse_product(float *y, const int *starts, const int *columns, const float *values,
                    const float *x, int rows) {
  sparse_product_kernel<<<rows / SUB_GROUPS, GROUP>>>(y, starts, columns, values, x);
}

} // namespace device
