// What the SYCL cases share: a list of them, and checks that throw.
#pragma once

#include <sycl/sycl.hpp>

#include <optional>
#include <sstream>
#include <stdexcept>
#include <vector>

constexpr auto CL = sycl::backend::opencl, ZE = sycl::backend::ext_oneapi_level_zero;

struct Case {
    const char *group;
    const char *name;
    void (*run)(const sycl::device &);
    // The one backend that it is for, if any.
    std::optional<sycl::backend> backend;
    // It changes the process for good, so it runs only when it is asked for by its whole name.
    bool is_alone;
};

inline std::vector<Case> cases;

#define LIST_CASE(backend, is_alone, group, name)                                                  \
    static void name(const sycl::device &);                                                        \
    static const bool name##_listed =                                                              \
        (cases.push_back({#group, #name, name, backend, is_alone}), true);                         \
    static void name(const sycl::device &device)

#define CASE_ON(backend, group, name) LIST_CASE(backend, false, group, name)
#define CASE_ALONE(group, name) LIST_CASE(std::nullopt, true, group, name)

// Defines a case, whose body has `device`.
#define CASE(group, name) CASE_ON(std::nullopt, group, name)

template <class... Parts> [[noreturn]] void fail(const Parts &...parts) {
    std::ostringstream text;
    (text << ... << parts);
    throw std::runtime_error(text.str());
}

#define CHECK(...)                                                                                 \
    ((__VA_ARGS__) ? void() : fail(__FILE_NAME__, ":", __LINE__, ": not true: ", #__VA_ARGS__))

// Checks that `found` equals `expected` for each index `i` below `count`.
#define CHECK_EACH(count, found, expected)                                                         \
    for (size_t i = 0; i < (count); i++)                                                           \
        if ((found) != (expected))                                                                 \
    fail(__FILE_NAME__, ":", __LINE__, ": " #found " is ", +(found), " and not ", +(expected),     \
         " at i = ", i)

// Whether `action` throws a SYCL exception with this code.
template <class Action> bool throws(sycl::errc code, Action action) {
    try {
        action();
    } catch (const sycl::exception &error) {
        return error.code() == code;
    }
    return false;
}

// USM that is freed at the end of its scope, once the queue has finished.
template <class T> class Usm {
  public:
    Usm(sycl::queue queue, size_t count, sycl::usm::alloc kind = sycl::usm::alloc::shared)
        : queue(queue), count(count), data(sycl::malloc<T>(count, queue, kind)) {
        CHECK(data != nullptr);
    }
    Usm(const Usm &) = delete;
    ~Usm() {
        queue.wait();
        sycl::free(data, queue);
    }

    // Copies it to the host, after everything in the queue.
    std::vector<T> read() {
        std::vector<T> copy(count);
        queue.wait_and_throw();
        queue.copy(data, copy.data(), count).wait();
        return copy;
    }

  private:
    sycl::queue queue;
    size_t count;

  public:
    T *const data;
};

// Kernels that many cases use. Each kernel costs a compilation at run time.
inline sycl::event count_from(sycl::queue &queue, int *data, size_t count, int first) {
    return queue.parallel_for(count, [=](sycl::id<1> i) { data[i] = first + int(i); });
}

inline sycl::event multiply(sycl::queue &queue, int *data, size_t count, int factor,
                            const std::vector<sycl::event> &after = {}) {
    return queue.parallel_for(sycl::range{count}, after, [=](sycl::id<1> i) { data[i] *= factor; });
}

inline sycl::event multiply(sycl::queue &queue, sycl::buffer<int> &buffer, int factor) {
    return queue.submit([&](sycl::handler &handler) {
        sycl::accessor data{buffer, handler};
        handler.parallel_for(buffer.get_range(), [=](sycl::id<1> i) { data[i] *= factor; });
    });
}

inline std::vector<int> numbers(size_t count) {
    std::vector<int> all(count);
    for (size_t i = 0; i < count; i++)
        all[i] = int(i);
    return all;
}

// A prime, so that no work-group size divides it.
constexpr size_t N = 1009;
