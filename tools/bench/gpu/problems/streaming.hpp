// Problems that are bound by the device's memory.
#pragma once

#include "problem.hpp"

inline Problem triad(bool small) {
  int n = small ? 1 << 16 : 1 << 26;
  RandomFloats b_at{1}, c_at{2};
  Array<float> a(n), b(n, b_at), c(n, c_at);
  constexpr float SCALE = 0.7f;
  auto reference = [=](size_t i) { return b_at(i) + double{SCALE} * c_at(i); };
  return {[=] { device::triad(a.data, b.data, c.data, SCALE, n); },
          [=] { expect_sample(a, 1 << 20, 2e-7, reference); }};
}

inline Problem stencil(bool small) {
  int nx = small ? 128 : 512, ny = small ? 32 : 384, nz = small ? 16 : 448;
  RandomFloats in_at{1};
  Array<float> out(nx * ny * nz), in(out.length, in_at);
  auto reference = [=](size_t i) -> double {
    int x = i % nx, y = i / nx % ny, z = i / nx / ny;
    if (x % (nx - 1) == 0 || y % (ny - 1) == 0 || z % (nz - 1) == 0) return in_at(i);
    double around = 0;
    for (int step : {1, nx, nx * ny}) around += double{in_at(i - step)} + in_at(i + step);
    return double{device::STENCIL_CENTRE} * in_at(i) + device::STENCIL_NEIGHBOUR * around;
  };
  return {[=] { device::stencil(out.data, in.data, nx, ny, nz); },
          [=] { expect_sample(out, 1 << 20, 1e-6, reference); }};
}

inline Problem transpose(bool small) {
  int rows = small ? 128 : 8192, columns = 2 * rows;
  RandomFloats in_at{1};
  Array<float> out(rows * columns), in(out.length, in_at);
  auto reference = [=](size_t i) { return in_at(i % rows * columns + i / rows); };
  return {[=] { device::transpose(out.data, in.data, rows, columns); },
          [=] { expect_sample(out, 1 << 20, 0, reference); }};
}

inline Problem sparse_product(bool small) {
  int rows = small ? 1 << 10 : 1 << 20;
  // A row has 32 to 96 entries, and their columns lie in a band as a mesh's do.
  constexpr int BAND = 4096;
  std::vector<int> start_at{0};
  for (int row = 0; row < rows; ++row)
    start_at.push_back(start_at.back() + 32 + random_bits(1, row) % 65);
  auto column_at = [](size_t entry) { return int(entry / 64 + random_bits(2, entry) % BAND); };
  RandomFloats value_at{3}, x_at{4};
  int entries = start_at.back();
  Array<int> starts(rows + 1, [&](size_t row) { return start_at[row]; });
  Array<int> columns(entries, column_at);
  Array<float> y(rows), values(entries, value_at), x(entries / 64 + BAND, x_at);
  auto reference = [=](size_t row) {
    double sum = 0;
    for (int entry = start_at[row]; entry < start_at[row + 1]; ++entry)
      sum += double{value_at(entry)} * x_at(column_at(entry));
    return sum;
  };
  return {
      [=] { device::sparse_product(y.data, starts.data, columns.data, values.data, x.data, rows); },
      [=] { expect_sample(y, 1 << 15, 1e-5, reference); }};
}
