// Problems in which work-items combine their values, with an exact result.
#pragma once

#include "problem.hpp"

inline Problem reduction(bool small) {
  int n = small ? 3 << 20 : 1 << 28;
  // Small odd numbers of both signs keep each sum exact, so that one lost element shows.
  auto in_at = [](size_t i) { return float(int(random_bits(1, i) >> 29) * 2 - 7); };
  double sum = 0;
  Array<float> total(1), partial(device::REDUCTION_GROUPS), in(n, [&](size_t i) {
    sum += in_at(i);
    return in_at(i);
  });
  return {[=] { device::reduction(total.data, partial.data, in.data, n); },
          [=] { expect_equal(total, [=](size_t) { return sum; }); }};
}

inline Problem scan(bool small) {
  int n = small ? 1 << 18 : 1 << 26, tiles = n / device::SCAN_TILE;
  RandomWords in_at{1};
  Array<uint32_t> out(n), sums(tiles), starts(tiles), in(n, in_at);
  auto check = [=] {
    uint32_t sum = 0;
    expect_equal(out, [&](size_t i) { return i ? sum += in_at(i - 1) : 0; });
  };
  return {[=] { device::scan(out.data, sums.data, starts.data, in.data, n); }, check};
}

inline Problem histogram(bool small) {
  int n = small ? 3 << 19 : 3 << 26;
  std::vector<uint32_t> counts(device::BINS);
  Array<uint32_t> bins(device::BINS), words(n, [&](size_t i) {
    uint32_t word = random_bits(1, i);
    for (int shift = 0; shift < 32; shift += 8) ++counts[word >> shift & 255];
    return word;
  });
  auto run = [=] {
    device::set_bytes(bins.data, 0, bins.length * sizeof *bins.data);
    device::histogram(bins.data, words.data, n);
  };
  return {run, [=] { expect_equal(bins, [&](size_t bin) { return counts[bin]; }); }};
}

inline Problem radix_pass(bool small) {
  using device::DIGITS;
  constexpr int SHIFT = 8;
  int n = small ? 1 << 18 : 1 << 26, segments = small ? 1 << 12 : 1 << 14;
  int counters = segments * DIGITS, tiles = counters / device::SCAN_TILE;
  RandomWords key_at{1};
  Array<uint32_t> out(n), keys(n, key_at);
  Array<uint32_t> counts(counters), places(counters), sums(tiles), starts(tiles);
  auto run = [=] {
    device::count_digits(counts.data, keys.data, SHIFT, segments, n);
    device::scan(places.data, sums.data, starts.data, counts.data, counters);
    device::scatter_keys(out.data, places.data, keys.data, SHIFT, segments, n);
  };
  auto check = [=] {
    std::vector<uint32_t> sorted(n), next(DIGITS + 1);
    auto digit_at = [=](int i) { return (key_at(i) >> SHIFT) % DIGITS; };
    for (int i = 0; i < n; ++i) ++next[digit_at(i) + 1];
    for (int digit = 0; digit < DIGITS; ++digit) next[digit + 1] += next[digit];
    for (int i = 0; i < n; ++i) sorted[next[digit_at(i)]++] = key_at(i);
    expect_equal(out, [&](size_t i) { return sorted[i]; });
  };
  return {run, check};
}
