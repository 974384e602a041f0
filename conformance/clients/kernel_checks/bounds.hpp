// Accesses outside an allocation, a buffer or a local array.
#pragma once

#include "harness.hpp"

#include <cstring>

MISTAKE(one_work_item_too_many) {
    Array<int> array(queue);
    int *data = array.data;
    queue.parallel_for<class Fill>(N + wrong, [=](sycl::id<1> i) {
        data[i] = 7; // The line of one_work_item_too_many
    });
    CHECK(array[N - 1] == 7);
}

MISTAKE(an_index_of_minus_one) {
    Array<int> from(queue), to(queue);
    int *in = from.data, *out = to.data;
    queue.parallel_for<class Shift>(N, [=](sycl::id<1> i) { out[i] = in[int(i) - wrong]; });
    // The read that is left out gives zero.
    CHECK(to[0] == 1 - wrong && to[N - 1] == N - wrong);
}

MISTAKE(a_word_that_ends_one_byte_late) {
    const size_t size = 8 - wrong;
    auto *bytes = sycl::malloc_shared<char>(size, queue);
    std::memset(bytes, 0, size);
    queue.single_task<class LastWord>([=] { reinterpret_cast<int *>(bytes)[1] = -1; }).wait();
    CHECK(bytes[4] == (wrong ? 0 : -1));
    sycl::free(bytes, queue);
}

MISTAKE(an_index_far_away) {
    Array<int> array(queue);
    int *data = array.data;
    queue.single_task<class Far>([=] { data[long(wrong) << 40] = 7; });
    CHECK(array[0] == (wrong ? 1 : 7));
}

MISTAKE(a_row_too_many) {
    Array<int> array(queue, 4 * 8);
    int *data = array.data;
    const auto kernel = [=](sycl::id<2> i) {
        if (i[1] == 3)
            data[i[0] * 8 + i[1]] = 0;
    };
    queue.parallel_for<class Rows>(sycl::range<2>(4 + wrong, 8), kernel);
    CHECK(array[3 * 8 + 3] == 0);
}

MISTAKE(an_atomic_past_the_end) {
    Array<int> array(queue, 4);
    int *bins = array.data;
    queue.parallel_for<class Count>(100, [=](sycl::id<1> i) {
        using Bin = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
        Bin(bins[i % (4 + wrong)]).fetch_add(1);
    });
    CHECK(array[0] == 1 + 100 / (4 + wrong));
}

MISTAKE(a_copy_that_is_too_long) {
    Array<char> from(queue, 64), to(queue, 63);
    char *in = from.data, *out = to.data;
    queue.single_task<class Copy>([=] { std::memcpy(out, in + 1 - wrong, 63 + wrong); });
    CHECK(to[62] == 64 - wrong);
}

MISTAKE(two_arrays_that_take_turns) {
    Array<int> large(queue), small(queue, N - wrong);
    int *one = large.data, *other = small.data;
    const int turns = 3 + queue.is_in_order();
    queue.parallel_for<class Turns>(N, [=](sycl::id<1> i) {
        int *from = one, *to = other;
        for (int turn = 0; turn < turns; turn++) {
            to[i] = from[i] + 1;
            std::swap(from, to);
        }
    });
    CHECK(large[0] == 5);
}

MISTAKE(past_a_buffer) {
    sycl::buffer<int> buffer(N);
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor data(buffer, handler, sycl::no_init);
        handler.parallel_for<class FillBuffer>(N + wrong, [=](sycl::id<1> i) { data[i] = 7; });
    });
    CHECK(sycl::host_accessor(buffer)[N - 1] == 7);
}

MISTAKE(a_reference_before_a_buffer) {
    sycl::buffer<int> buffer(N);
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor data(buffer, handler, sycl::no_init);
        handler.single_task<class Before>([=] {
            int &element = data[-wrong];
            element = 7;
        });
    });
}

// So many that a launch does not get a table of them all.
MISTAKE(among_many_allocations) {
    std::vector<int *> all(9000);
    for (int *&data : all)
        data = sycl::malloc_device<int>(4, queue);
    int *first = all[0];
    const auto bias = (std::intptr_t(all.back()) - std::intptr_t(first)) / 4;
    queue.single_task<class AmongMany>([=] { first[bias] = first[3 + wrong] = 7; }).wait();
    int value;
    queue.copy(all.back(), &value, 1).wait();
    for (int *data : all)
        sycl::free(data, queue);
    CHECK(value == 7);
}

MISTAKE(from_a_buffer_into_an_allocation) {
    Array<int> array(queue);
    sycl::buffer<int> buffer(N);
    const auto target = std::intptr_t(array.data);
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor data(buffer, handler, sycl::no_init);
        handler.single_task<class Stray>([=] {
            data[wrong * (target - std::intptr_t(&data[0])) / 4] = 7;
        });
    });
    CHECK(array[0] == 1);
}

// The barrier shows that the work-items with the fault go on with the others.
MISTAKE(a_tile_smaller_than_the_group) {
    Array<int> array(queue, 128);
    int *out = array.data;
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> tile(64 - wrong, handler), next(64, handler);
        handler.parallel_for<class Tile>(sycl::nd_range<1>(128, 64), [=](sycl::nd_item<1> item) {
            const int own = item.get_local_id(0);
            next[own] = 100;
            tile[own] = own;
            sycl::group_barrier(item.get_group());
            out[item.get_global_id(0)] = tile[own / 2] + next[63 - own];
        });
    });
    CHECK(array[63] == 131 && array[127] == 131);
}

MISTAKE(past_a_local_variable) {
    Array<int> array(queue, 32);
    int *out = array.data;
    queue.parallel_for<class Variable>(sycl::nd_range<1>(32, 32), [=](sycl::nd_item<1> item) {
        auto &tile = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[32]>(item.get_group());
        const int own = item.get_local_id(0);
        tile[own] = own;
        sycl::group_barrier(item.get_group());
        out[own] = tile[own + wrong];
    });
    CHECK(array[31] == (wrong ? 0 : 31));
}

MISTAKE(an_overrun_in_a_graph) {
    namespace graphs = sycl::ext::oneapi::experimental;
    Array<int> array(queue);
    int *data = array.data;
    graphs::command_graph graph(queue.get_context(), queue.get_device());
    graph.begin_recording(queue);
    queue.parallel_for<class Recorded>(N + wrong, [=](sycl::id<1> i) { data[i] = 2 * int(i); });
    graph.end_recording();
    auto runnable = graph.finalize();
    for (int run = 0; run < 3; run++)
        queue.ext_oneapi_graph(runnable).wait();
    CHECK(array[N - 1] == 2 * (N - 1));
}

MISTAKE(a_kernel_without_a_name) {
    Array<int> array(queue);
    int *data = array.data;
    queue.submit([&](sycl::handler &handler) {
        handler.parallel_for(sycl::range(N + wrong), [=](sycl::item<1> item) { data[item] = 3; });
    });
    CHECK(array[N - 1] == 3);
}

MISTAKE(an_element_that_was_never_written) {
    Array<int> sums(queue);
    int *in = sycl::malloc_device<int>(N, queue), *out = sums.data;
    queue.fill(in, 1, N / 2);
    queue.parallel_for<class Rest>(N / 2 - wrong, [=](sycl::id<1> i) { in[N / 2 + i] = 2; });
    queue.parallel_for<class Use>(N, [=](sycl::id<1> i) { out[i] += in[i]; });
    CHECK(sums[0] == 2 && sums[N - 2] == N + 1);
    sycl::free(in, queue);
}
