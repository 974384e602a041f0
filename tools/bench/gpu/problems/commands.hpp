// Problems that time the runtime itself: copies and launches.
#pragma once

#include "problem.hpp"

#include <memory>

enum class Host { pageable, pinned };

template <Host kind> uint32_t *host_words(size_t n) {
  if (kind == Host::pageable) return new uint32_t[n];
  return static_cast<uint32_t *>(device::allocate_pinned(n * sizeof(uint32_t)));
}

inline size_t words_to_copy(bool small) { return small ? 1 << 18 : 1 << 26; }

template <Host kind> Problem copy_to_device(bool small) {
  size_t n = words_to_copy(small);
  RandomWords word_at{1};
  uint32_t *from = host_words<kind>(n);
  for (size_t i = 0; i < n; ++i) from[i] = word_at(i);
  Array<uint32_t> to(n);
  return {[=] { device::copy(to.data, from, n * sizeof *from); },
          [=] { expect_equal(to, word_at); }, 1};
}

template <Host kind> Problem copy_to_host(bool small) {
  size_t n = words_to_copy(small);
  RandomWords word_at{2};
  Array<uint32_t> from(n, word_at);
  uint32_t *to = host_words<kind>(n);
  std::fill_n(to, n, 0);
  auto check = [=] {
    for (size_t i = 0; i < n; ++i) expect_near(i, to[i], word_at(i), 0);
  };
  return {[=] { device::copy(to, from.data, n * sizeof *to); }, check, 1};
}

// All four pointers change from each launch to the next.
template <auto launch> Problem launches(bool small) {
  constexpr size_t PARTS = 4, N = PARTS * device::LANES;
  RandomWords a_at{1}, b_at{2}, c_at{3};
  Array<uint32_t> sums(N, [](size_t) { return 0; }), a(N, a_at), b(N, b_at), c(N, c_at);
  auto count = std::make_shared<uint32_t>(0);
  auto run = [=] {
    size_t start = (*count)++ % PARTS * device::LANES;
    launch(sums.data + start, a.data + start, b.data + start, c.data + start);
  };
  auto reference = [=](size_t i) {
    return uint32_t(*count / PARTS) * (a_at(i) + b_at(i) + c_at(i));
  };
  return {run, [=] { expect_equal(sums, reference); }, small ? 100 : 1000};
}
