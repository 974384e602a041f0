// Commands on queues that do not order them.
#pragma once

#include "harness.hpp"

inline sycl::queue any_order(const sycl::queue &queue) {
    return sycl::queue(queue.get_context(), queue.get_device());
}

// Sets `count` elements, every `step`th.
template <class Name, class T>
sycl::event set(sycl::queue &queue, T *data, size_t count, int step,
                const std::vector<sycl::event> &after = {}) {
    return queue.parallel_for<Name>(sycl::range(count), after,
                                    [=](sycl::id<1> i) { data[i * step] = 0; });
}

MISTAKE(two_kernels_with_no_event) {
    auto loose = any_order(queue);
    Array<int> from(loose), to(loose);
    int *in = from.data, *out = to.data;
    std::vector after{set<class Produce>(loose, in, N, 1)};
    after.resize(1 - wrong);
    loose.parallel_for<class Consume>(sycl::range(N), after, [=](sycl::id<1> i) { out[i] = in[i]; });
    CHECK(wrong || to[N - 1] == 0);
}

MISTAKE(halves_that_share_an_element) {
    auto loose = any_order(queue);
    Array<int> array(loose);
    set<class Half>(loose, array.data, N / 2 + wrong, 1);
    set<class Half>(loose, array.data + N / 2, N / 2, 1);
}

MISTAKE(even_and_odd_bytes_on_two_queues) {
    sycl::queue other(queue.get_context(), queue.get_device(), sycl::property::queue::in_order{});
    Array<char> array(queue);
    set<class Bytes>(queue, array.data, N / 2, 2);
    set<class Bytes>(other, array.data + 1, N / 4, 2 + wrong);
    other.wait();
}

MISTAKE(a_copy_after_a_kernel) {
    auto loose = any_order(queue);
    Array<int> array(loose);
    std::vector<int> copy(N);
    set<class BeforeCopy>(loose, array.data, N / 2, 1);
    loose.copy(array.data + N / 2 - wrong, copy.data(), N / 2);
    loose.wait();
}

MISTAKE(a_kernel_after_a_copy) {
    auto loose = any_order(queue);
    Array<int> array(loose);
    const std::vector<int> zeros(N);
    loose.copy(zeros.data(), array.data, N / 2 + wrong);
    set<class AfterCopy>(loose, array.data + N / 2, N / 2, 1);
    loose.wait();
}

MISTAKE(a_counter_that_is_cleared_with_no_wait) {
    auto loose = any_order(queue);
    Array<int> total(loose, 1);
    int *sum = total.data;
    std::vector after{loose.memset(sum, 0, sizeof *sum)};
    after.resize(1 - wrong);
    loose.parallel_for<class Add>(sycl::range(N), after, [=](sycl::id<1>) {
        sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*sum) += 1;
    });
    CHECK(wrong || total[0] == N);
}

// The kernel has stopped recording by the first pair, and starts again because of it.
MISTAKE(a_large_array_after_many_launches) {
    auto loose = any_order(queue);
    Array<int> array(loose, 100 * N);
    for (int round = 0; round < 6; round++) {
        std::vector after{set<class Late>(loose, array.data, 100 * N, 1)};
        after.resize(round < 4 ? 1 : 1 - wrong);
        set<class Late>(loose, array.data + 99 * N, N, 1, after);
        loose.wait();
    }
}

CORRECT(kernels_that_only_read_and_add_atomically) {
    auto loose = any_order(queue);
    Array<int> array(loose), total(loose, 1);
    int *in = array.data, *sum = total.data;
    for (int launch = 0; launch < 2; launch++)
        loose.parallel_for<class Sum>(N, [=](sycl::id<1> i) {
            sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*sum) += in[i];
        });
    CHECK(total[0] == 1 + N * (N + 1));
}
