// Correct kernels that a careless check would name or break.
#pragma once

#include "harness.hpp"

#include <cassert>

CORRECT(end_pointers_biased_pointers_and_masked_tails) {
    Array<int> one(queue), other(queue);
    int *end = one.data + N, *from_one = other.data - 1, *start = one.data;
    // This base lies in the other allocation.
    const auto bias = (std::intptr_t(other.data) - std::intptr_t(one.data)) / 4;
    queue.parallel_for<class Edges>(sycl::nd_range<1>(1024, 64), [=](sycl::nd_item<1> item) {
        const int i = item.get_global_id(0);
        if (i < N)
            end[i - N] = from_one[i + 1] + start[bias + i];
    });
    CHECK(one[0] == 2 && one[N - 1] == 2 * N);
}

CORRECT(a_biased_pointer_to_host_memory) {
    if (!queue.get_device().has(sycl::aspect::usm_system_allocations))
        return;
    // The allocation lies between the base and the stack.
    Array<int> between(queue);
    int own = 0, *base = reinterpret_cast<int *>(0x20000);
    const auto bias = (std::intptr_t(&own) - std::intptr_t(base)) / 4;
    queue.single_task<class BiasedHost>([=] { base[bias] = 7; }).wait();
    CHECK(own == 7);
}

constexpr int SQUARES[] = {0, 1, 4, 9, 16, 25, 36, 49};

[[gnu::noinline]] inline const int &larger(const int *one, const int *other) {
    return *one > *other ? *one : *other;
}

CORRECT(one_function_for_private_local_constant_and_global_memory) {
    Array<int> array(queue, 8);
    int *data = array.data;
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> tile(8, handler);
        handler.parallel_for<class Spaces>(sycl::nd_range<1>(8, 8), [=](sycl::nd_item<1> item) {
            const int i = item.get_local_id(0), own[] = {i, 2 * i};
            assert(i < 8);
            tile[i] = 10 * i;
            data[i] = larger(&own[i % 2], &tile[i]) + larger(&SQUARES[i], &data[i]);
        });
    });
    CHECK(array[1] == 10 + 2 && array[7] == 70 + 49);
}

CORRECT(a_part_of_a_buffer_with_an_offset) {
    std::vector<int> numbers(4096, 1);
    {
        sycl::buffer<int> whole(numbers), part(whole, 1024, 1024);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor data(part, handler, sycl::range(512), sycl::id(512));
            handler.parallel_for<class Part>(512, [=](sycl::id<1> i) { data[i] += 1; });
        });
    }
    CHECK(numbers[1535] == 1 && numbers[1536] == 2 && numbers[2047] == 2 && numbers[2048] == 1);
}

CORRECT(reductions_sub_groups_and_asynchronous_copies) {
    Array<int> array(queue, 1024), total(queue, 1);
    int *data = array.data;
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> tile(64, handler);
        const auto kernel = [=](sycl::nd_item<1> item, auto &sum) {
            using sycl::access::address_space, sycl::access::decorated;
            const auto from = sycl::address_space_cast<address_space::global_space, decorated::yes>(
                data + 64 * item.get_group(0));
            item.wait_for(item.async_work_group_copy(tile.get_multi_ptr<decorated::yes>(), from, 64));
            const auto lanes = item.get_sub_group();
            const int part = sycl::reduce_over_group(lanes, tile[item.get_local_id(0)], sycl::plus<>());
            sum += lanes.leader() ? part : 0;
        };
        handler.parallel_for<class Reduce>(sycl::nd_range<1>(1024, 64),
                                           sycl::reduction(total.data, sycl::plus<>()), kernel);
    });
    CHECK(total[0] == 1 + 1024 * 1025 / 2);
}

constexpr sycl::specialization_id<int> FACTOR(1);

CORRECT(a_specialization_constant) {
    Array<int> array(queue, 1);
    int *data = array.data;
    queue.submit([&](sycl::handler &handler) {
        handler.set_specialization_constant<FACTOR>(6);
        handler.single_task<class Specialized>([=](sycl::kernel_handler kernel) {
            *data *= kernel.get_specialization_constant<FACTOR>();
        });
    });
    CHECK(array[0] == 6);
}

inline sycl::ext::oneapi::experimental::device_global<int> counter;

// It comes last: from then on, rur takes unknown memory for the variable's.
CORRECT(a_device_global) {
    int value = 4;
    queue.copy(&value, counter);
    queue.single_task<class WithGlobal>([] { counter += 1; });
    queue.copy(counter, &value).wait();
    CHECK(value == 5);
}
