// The list of cases, and what they share.
#pragma once

#include <sycl/sycl.hpp>

#include <stdexcept>
#include <string>
#include <vector>

// A fatal mistake runs only when it is named.
enum class Mistake { none, harmless, fatal };

struct Case {
    std::string name;
    void (*run)(sycl::queue &, int);
    Mistake mistake;
};

inline std::vector<Case> cases;

#define LIST_CASE(name, mistake)                                                                   \
    static void name(sycl::queue &, int);                                                          \
    static const bool name##_listed = (cases.push_back({#name, name, mistake}), true);             \
    static void name(sycl::queue &queue, int wrong)

// Its body has an in-order `queue`, and `wrong`, which is 0 for the near miss and 1 for the mistake.
#define MISTAKE(name) LIST_CASE(name, Mistake::harmless)
#define FATAL(name) LIST_CASE(name, Mistake::fatal)
#define CORRECT(name) LIST_CASE(name, Mistake::none)

#define CHECK(...) ((__VA_ARGS__) ? void() : throw std::runtime_error("not true: " #__VA_ARGS__))

constexpr int N = 1000;

// Device USM that starts with the numbers from 1 on, and is freed at the end of its scope.
template <class T> struct Array {
    sycl::queue queue;
    size_t count;
    T *const data;

    Array(sycl::queue &queue, size_t count = N)
        : queue(queue), count(count), data(sycl::malloc_device<T>(count, queue)) {
        std::vector<T> numbers(count);
        for (size_t i = 0; i < count; i++)
            numbers[i] = T(i + 1);
        queue.copy(numbers.data(), data, count).wait();
    }
    Array(const Array &) = delete;
    ~Array() {
        queue.wait();
        sycl::free(data, queue);
    }

    T operator[](size_t index) {
        T value;
        queue.wait();
        queue.copy(data + index, &value, 1).wait();
        return value;
    }
};
