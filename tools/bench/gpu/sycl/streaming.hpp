#pragma once

#include "runtime.hpp"

namespace device {

void triad(float *a, const float *b, const float *c, float scale, int n) {
  queue().parallel_for<class Triad>(groups(n / GROUP), [=](sycl::nd_item<1> item) RESTRICT {
    int i = item.get_global_id(0);
    if (i < n) a[i] = b[i] + scale * c[i];
  });
}

void stencil(float *out, const float *in, int nx, int ny, int nz) {
  sycl::nd_range<3> range(sycl::range<3>(nz, ny, nx), {1, STENCIL_Y, STENCIL_X});
  queue().parallel_for<class Stencil>(range, [=](sycl::nd_item<3> item) RESTRICT {
    int x = item.get_global_id(2), y = item.get_global_id(1), z = item.get_global_id(0);
    int plane = nx * ny, i = z * plane + y * nx + x;
    float value = in[i];
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1) {
      float around =
          in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane];
      value = STENCIL_CENTRE * value + STENCIL_NEIGHBOUR * around;
    }
    out[i] = value;
  });
}

void transpose(float *out, const float *in, int rows, int columns) {
  // The odd width puts a column's elements into different banks.
  constexpr int TILE = TRANSPOSE_TILE, WIDTH = TILE + 1;
  sycl::nd_range<2> range(sycl::range<2>(rows / TILE * TRANSPOSE_ROWS, columns),
                          {TRANSPOSE_ROWS, TILE});
  queue().submit([&](sycl::handler &handler) {
    sycl::local_accessor<float> tile(TILE * WIDTH, handler);
    auto kernel = [=](sycl::nd_item<2> item) RESTRICT GROUP_OF(TRANSPOSE_ROWS, TILE) {
      int x = item.get_local_id(1), y = item.get_local_id(0);
      int left = item.get_group(1) * TILE, top = item.get_group(0) * TILE;
#pragma unroll
      for (int k = 0; k < TILE; k += TRANSPOSE_ROWS)
        tile[(y + k) * WIDTH + x] = in[(top + y + k) * columns + left + x];
      sycl::group_barrier(item.get_group());
#pragma unroll
      for (int k = 0; k < TILE; k += TRANSPOSE_ROWS)
        out[(left + y + k) * rows + top + x] = tile[x * WIDTH + y + k];
    };
    handler.parallel_for<class Transpose>(range, kernel);
  });
}

// A sub-group takes a row.
void sparse_product(float *y, const int *starts, const int *columns, const float *values,
                    const float *x, int rows) {
  auto kernel = [=](sycl::nd_item<1> item) RESTRICT WARPS {
    auto sub_group = item.get_sub_group();
    int row = item.get_global_id(0) / LANES, lane = sub_group.get_local_linear_id();
    float sum = 0;
    for (int entry = starts[row] + lane, end = starts[row + 1]; entry < end; entry += LANES)
      sum += values[entry] * x[columns[entry]];
    sum = sycl::reduce_over_group(sub_group, sum, sycl::plus<>());
    if (lane == 0) y[row] = sum;
  };
  queue().parallel_for<class SparseProduct>(groups(rows / SUB_GROUPS), kernel);
}

} // namespace device
