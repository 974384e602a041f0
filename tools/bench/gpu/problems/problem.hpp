// What the problems share: inputs, arrays on the device, and checks.
#pragma once

#include "device.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <vector>

struct Problem {
  std::function<void()> run;
  // Throws WrongResult.
  std::function<void()> check;
  // How many runs are timed together, with one wait.
  int batch = 20;
};

struct WrongResult : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An input is a function of its index, so a reference needs no copy of it.
inline uint32_t random_bits(uint32_t stream, size_t index) {
  uint64_t bits = (index + (uint64_t{stream} << 40) + 1) * 0x9e3779b97f4a7c15;
  return (bits ^ bits >> 32) * 0xd6e8feb86659fd93 >> 32;
}

struct RandomWords {
  uint32_t stream;
  uint32_t operator()(size_t index) const { return random_bits(stream, index); }
};

// The numbers are from -1 to 1.
struct RandomFloats {
  uint32_t stream;
  float operator()(size_t i) const { return int(random_bits(stream, i) >> 8) * 0x1p-23f - 1; }
};

struct RandomDoubles {
  uint32_t stream;
  double low, high;
  double operator()(size_t i) const {
    return low + (high - low) * random_bits(stream, i) * 0x1p-32;
  }
};

// Device memory that lasts as long as the process.
template <class T> struct Array {
  T *data;
  size_t length;

  // All bits are set, so an element that no kernel writes is a NaN or a wrong integer.
  explicit Array(size_t length)
      : data(static_cast<T *>(device::allocate(length * sizeof(T)))), length(length) {
    device::set_bytes(data, 0xff, length * sizeof(T));
  }

  template <class Element> Array(size_t length, Element element) : Array(length) {
    in_parts([&](size_t start, T *part, size_t count) {
      for (size_t i = 0; i < count; ++i) part[i] = element(start + i);
      device::copy(data + start, part, count * sizeof(T));
    });
  }

  template <class Visit> void for_each(Visit visit) const {
    in_parts([&](size_t start, T *part, size_t count) {
      device::copy(part, data + start, count * sizeof(T));
      for (size_t i = 0; i < count; ++i) visit(start + i, part[i]);
    });
  }

private:
  // The first touch of a whole array's worth of host memory would take longer than the rest.
  template <class Work> void in_parts(Work work) const {
    std::vector<T> part(std::min<size_t>(length, 1 << 22));
    for (size_t start = 0; start < length; start += part.size())
      work(start, part.data(), std::min(part.size(), length - start));
  }
};

[[noreturn]] inline void reject(size_t index, double found, double expected) {
  char text[120];
  std::snprintf(text, sizeof text, "element %zu is %.17g, not %.17g", index, found, expected);
  throw WrongResult(text);
}

inline void expect_near(size_t index, double found, double expected, double tolerance) {
  if (!(std::fabs(found - expected) <= tolerance)) reject(index, found, expected);
}

template <class T, class Reference> void expect_equal(const Array<T> &array, Reference reference) {
  array.for_each([&](size_t i, T found) { expect_near(i, found, reference(i), 0); });
}

// Compares about `samples` elements, and makes sure that all the others were written.
template <class T, class Reference>
void expect_sample(const Array<T> &array, size_t samples, double tolerance, Reference reference) {
  // An odd step meets every place in a tile.
  size_t step = array.length / samples | 1, next = 0;
  array.for_each([&](size_t i, T found) {
    if (i == next) next += step;
    else if (std::isfinite(found) && i + 1 < array.length) return;
    expect_near(i, found, reference(i), tolerance);
  });
}
