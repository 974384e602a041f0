// What the problems need of a runtime. The folders `sycl` and `cuda` each define all of it.
// Commands run in order. A copy returns when it has ended, and a launch at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace device {

std::string name();
void *allocate(size_t bytes);
void *allocate_pinned(size_t bytes);
void copy(void *to, const void *from, size_t bytes);
void set_bytes(void *to, int value, size_t bytes);
void wait();

// Every length is a multiple of the part that one work-group takes, unless a kernel checks it.
constexpr int GROUP = 256, LANES = 32, SUB_GROUPS = GROUP / LANES;

void triad(float *a, const float *b, const float *c, float scale, int n);

constexpr int STENCIL_X = 64, STENCIL_Y = 4;
constexpr float STENCIL_CENTRE = 0.4f, STENCIL_NEIGHBOUR = 0.1f;
void stencil(float *out, const float *in, int nx, int ny, int nz);

constexpr int REDUCTION_GROUPS = 4096;
void reduction(float *total, float *partial, const float *in, int n);

// The scan is exclusive. `sums` and `starts` have an element per tile, and tiles come in fours.
constexpr int SCAN_TILE = 16384;
void scan(uint32_t *out, uint32_t *sums, uint32_t *starts, const uint32_t *in, int n);

// A work-item computes a square of PRODUCT_PATCH, and a group one of PRODUCT_TILE.
constexpr int PRODUCT_SIDE = 16, PRODUCT_PATCH = 4, PRODUCT_TILE = PRODUCT_SIDE * PRODUCT_PATCH;
void matrix_product(float *c, const float *a, const float *b, int n);

constexpr int TRANSPOSE_TILE = 32, TRANSPOSE_ROWS = 8;
void transpose(float *out, const float *in, int rows, int columns);

// It counts the bytes of the words.
constexpr int HISTOGRAM_GROUPS = 2048, BINS = GROUP;
void histogram(uint32_t *bins, const uint32_t *words, int n);

// A body is x, y, z and mass, and an acceleration x, y, z and 0.
constexpr float SOFTENING = 0.01f;
void n_body(float *accelerations, const float *bodies, int n);

constexpr double ROOT_OF_HALF = 0.70710678118654752440;
void black_scholes(double *calls, double *puts, const double *spots, const double *strikes,
                   const double *years, double rate, double volatility, int n);

// The matrix has compressed rows.
void sparse_product(float *y, const int *starts, const int *columns, const float *values,
                    const float *x, int rows);

// The elements are in half precision, and the sums in single.
constexpr int SOFTMAX_ITEMS = 16, SOFTMAX_COLUMNS = GROUP * SOFTMAX_ITEMS;
void softmax(uint16_t *out, const uint16_t *in, int rows);

// A stable sort by one digit. A sub-group takes one segment of the keys.
constexpr int DIGIT_BITS = 4, DIGITS = 1 << DIGIT_BITS;
void count_digits(uint32_t *counts, const uint32_t *keys, int shift, int segments, int n);
void scatter_keys(uint32_t *out, const uint32_t *places, const uint32_t *keys, int shift,
                  int segments, int n);

// Each adds LANES elements of a, b and c to those of `sums`.
void accumulate(uint32_t *sums, const uint32_t *a, const uint32_t *b, const uint32_t *c);
void accumulate_without_event(uint32_t *sums, const uint32_t *a, const uint32_t *b,
                              const uint32_t *c);

} // namespace device
