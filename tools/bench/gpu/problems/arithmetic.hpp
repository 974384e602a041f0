// Problems with much arithmetic for each byte. The references are in double precision.
#pragma once

#include "problem.hpp"

inline Problem matrix_product(bool small) {
  int n = small ? 128 : 2048;
  RandomFloats a_at{1}, b_at{2};
  Array<float> c(n * n), a(n * n, a_at), b(n * n, b_at);
  auto reference = [=](size_t i) {
    double sum = 0;
    for (int k = 0; k < n; ++k) sum += double{a_at(i / n * n + k)} * b_at(k * n + i % n);
    return sum;
  };
  return {[=] { device::matrix_product(c.data, a.data, b.data, n); },
          [=] { expect_sample(c, 5000, 5e-4, reference); }};
}

inline Problem n_body(bool small) {
  int n = small ? 512 : 1 << 16;
  auto body_at = [=, any = RandomFloats{1}](size_t i) {
    return i % 4 == 3 ? (any(i) + 2) / n : any(i);
  };
  Array<float> accelerations(4 * n), bodies(4 * n, body_at);
  auto reference = [=](size_t i) {
    size_t own = i / 4 * 4, axis = i % 4;
    double sum = 0;
    for (int other = 0; other < 4 * n && axis < 3; other += 4) {
      double way[3], square = device::SOFTENING;
      for (int k = 0; k < 3; ++k) {
        way[k] = double{body_at(other + k)} - body_at(own + k);
        square += way[k] * way[k];
      }
      sum += way[axis] * body_at(other + 3) / (square * std::sqrt(square));
    }
    return sum;
  };
  return {[=] { device::n_body(accelerations.data, bodies.data, n); },
          [=] { expect_sample(accelerations, 500, 1e-4, reference); }, 5};
}

inline Problem black_scholes(bool small) {
  int n = small ? 1 << 14 : 1 << 25;
  constexpr double RATE = 0.02, VOLATILITY = 0.3;
  RandomDoubles spot_at{1, 10, 50}, strike_at{2, 10, 50}, years_at{3, 0.25, 5};
  Array<double> calls(n), puts(n), spots(n, spot_at), strikes(n, strike_at), years(n, years_at);
  // The sign is 1 for a call and -1 for a put.
  auto price = [=](double sign) {
    return [=](size_t i) {
      auto normal = [=](double x) { return (1 + std::erf(sign * x * device::ROOT_OF_HALF)) / 2; };
      double discounted = strike_at(i) * std::exp(-RATE * years_at(i));
      double deviation = VOLATILITY * std::sqrt(years_at(i));
      double d = std::log(spot_at(i) / discounted) / deviation + deviation / 2;
      return sign * (spot_at(i) * normal(d) - discounted * normal(d - deviation));
    };
  };
  auto run = [=] {
    device::black_scholes(calls.data, puts.data, spots.data, strikes.data, years.data, RATE,
                          VOLATILITY, n);
  };
  auto check = [=] {
    expect_sample(calls, 1 << 17, 1e-11, price(1));
    expect_sample(puts, 1 << 17, 1e-11, price(-1));
  };
  return {run, check};
}

inline double from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  if (exponent == 31) return NAN;
  double size = std::ldexp(exponent ? 1024 + fraction : 2 * fraction, exponent - 25);
  return bits >> 15 ? -size : size;
}

inline Problem softmax(bool small) {
  constexpr size_t COLUMNS = device::SOFTMAX_COLUMNS, ROW_STEP = 61;
  int rows = small ? 128 : 3 << 14;
  // Sizes are from 1/4 to 4.
  auto in_at = [](size_t i) { return uint16_t((random_bits(1, i) & 0x8fff) + 0x3400); };
  Array<uint16_t> out(rows * COLUMNS), in(out.length, in_at);
  auto check = [=] {
    auto power = [=](size_t i) { return std::exp(from_half(in_at(i))); };
    double sum = 0;
    out.for_each([&](size_t i, uint16_t found) {
      if (found == 0xffff) throw WrongResult("element " + std::to_string(i) + " is not written");
      if (i / COLUMNS % ROW_STEP != 0) return;
      if (i % COLUMNS == 0) {
        sum = 0;
        for (size_t column = 0; column < COLUMNS; ++column) sum += power(i + column);
      }
      // Rounding to nearest is off by half of the last place, which is fixed for subnormals.
      double expected = power(i) / sum;
      expect_near(i, from_half(found), expected, 1.01 * std::max(expected * 0x1p-11, 0x1p-25));
    });
  };
  return {[=] { device::softmax(out.data, in.data, rows); }, check};
}
